package dockertools_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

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

func TestSecurityModules(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	const label = "system_u:object_r:container_file_t:s0:c1,c2"
	engine.on(route("GET", sandboxID, "/json"), engine.fixture("inspect-sandbox.json", `"State":`, `"MountLabel": "`+label+`", "State":`))
	engine.on("GET /info", reply(http.StatusOK, `{"SecurityOptions":["name=apparmor"]}`), reply(http.StatusOK, "{}"))
	sent := make(chan []string, 1)
	engine.on("POST /containers/create", func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			HostConfig struct{ SecurityOpt []string }
		}
		_ = json.NewDecoder(r.Body).Decode(&request)
		sent <- request.HostConfig.SecurityOpt
		created(appID)(w, r)
	})
	create := func(security container.Security) error {
		return errorOf(runtime.CreateContainer(t.Context(), sandboxID, container.Config{Security: security}))
	}
	for want, security := range map[string]container.Security{
		"apparmor=web":                          {AppArmorProfile: "web"},
		"apparmor=unconfined":                   {AppArmorUnconfined: true},
		"label=type:spc_t label=level:s0:c1,c2": {SELinux: corev1.SELinuxOptions{Type: "spc_t"}},
		"label=level:s0:c9":                     {SELinux: corev1.SELinuxOptions{Level: "s0:c9"}},
		"":                                      {SELinux: corev1.SELinuxOptions{Level: "s0:c9"}, Privileged: true},
	} {
		must(t, create(security))
		wantEqual(t, strings.Join(<-sent, " "), want)
	}
	wantError(t, create(container.Security{AppArmorProfile: "web"}), nil, "cannot enforce an AppArmor profile")
	sandbox, err := runtime.SandboxStatus(t.Context(), sandboxID)
	must(t, err)
	wantEqual(t, sandbox.MountLabel, label)
}
