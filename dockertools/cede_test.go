package dockertools_test

import (
	"errors"
	"net/http"
	"testing"

	"podagent/agent/container"
	"podagent/dockertools"
)

func TestEnginesThatKeepTheirNetwork(t *testing.T) {
	m, runtime := newMock(t, dockertools.Options{})
	for info, want := range map[string]string{
		`{"SecurityOptions":["name=seccomp","name=rootless"]}`: "rootless",
		`{"OperatingSystem":"Docker Desktop"}`:                 "virtual machine",
	} {
		m.on("GET /info", reply(http.StatusOK, info))
		wantError(t, errorOf(runtime.CededNetwork(t.Context())), errors.ErrUnsupported, want)
	}
	m.on("GET /info", reply(http.StatusOK, `{"OperatingSystem":"Debian"}`))
	must(t, errorOf(runtime.CededNetwork(t.Context())))
	m.stop()
	wantError(t, errorOf(runtime.CededNetwork(t.Context())), container.ErrUnavailable)

	// It is never dialled.
	remote, err := dockertools.New(dockertools.Options{Endpoint: "tcp://engine.test:2375", Owner: mockOwner})
	must(t, err)
	wantError(t, errorOf(remote.CededNetwork(t.Context())), errors.ErrUnsupported, "TCP", "-docker_endpoint")
}
