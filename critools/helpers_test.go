package critools

import (
	"errors"
	"strings"
	"testing"

	"podagent/agent/container"
)

var web = container.PodIdentity{UID: "uid-web", Namespace: "default", Name: "web", Source: "api"}

func webConfig(ports ...container.PortMapping) container.SandboxConfig {
	return container.SandboxConfig{Pod: web, Meta: container.Meta{Name: container.SandboxName, Hash: "5a"}, Hostname: "web", Ports: ports}
}

func appConfig() container.Config {
	return container.Config{Pod: web, Meta: container.Meta{Name: "app", Hash: "c0"}, ImageID: "sha256:1"}
}

func open(t *testing.T, options Options) *Runtime {
	t.Helper()
	r := must(New(options))(t)
	t.Cleanup(func() { check(t, r.Close()) })
	return r
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func failure[T any](_ T, err error) error { return err }

// wantError takes a nil class to mean any but ErrUnavailable.
func wantError(t *testing.T, err, class error, text string) {
	t.Helper()
	inClass := errors.Is(err, class) || class == nil && !errors.Is(err, container.ErrUnavailable)
	if !inClass || !contains(err, text) {
		t.Errorf("got %v, want class %v and %q", err, class, text)
	}
}

// awaitEvent reads events until one about id finds the condition true.
func awaitEvent(t *testing.T, stream container.EventStream, id container.ID, condition func() bool) {
	t.Helper()
	for {
		if event := must(stream.Next())(t); event == (container.Event{Pod: web.UID, ID: id}) && condition() {
			return
		}
	}
}

func contains(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }
