package dockertools_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"podagent/agent/container"
	"podagent/dockertools"
)

func TestRefusalsBeforeCreate(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	engine.on("GET /info", reply(http.StatusOK, `{"SecurityOptions":["name=apparmor"]}`))
	engine.on("POST /containers/create", created(appID))
	dir := t.TempDir()
	for name, content := range map[string]string{"good": `{"defaultAction":"SCMP_ACT_LOG"}`, "empty": "{}", "list": "[]", "yaml": "a: b"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}

	for name, want := range map[string]string{
		"good": "cannot enforce a seccomp profile", "empty": "defaultAction", "list": "defaultAction", "yaml": "not JSON",
		"missing": `/missing": no such file`, ".": "regular file",
	} {
		config := container.Config{Security: container.Security{SeccompProfile: filepath.Join(dir, name)}}
		wantError(t, errorOf(runtime.CreateContainer(t.Context(), sandboxID, config)), nil, want)
	}
	for name, want := range map[string]string{"good": "not a character or block device", "missing": `/missing": no such file`} {
		config := container.Config{Devices: []container.Device{{HostPath: filepath.Join(dir, name), ContainerPath: "/dev/stick"}}}
		wantError(t, errorOf(runtime.CreateContainer(t.Context(), sandboxID, config)), nil, want)
	}
}
