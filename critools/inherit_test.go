package critools

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	corev1 "k8s.io/api/core/v1"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
)

func TestSecurityModules(t *testing.T) {
	f, r := startFake(t, Options{})
	const label = "system_u:object_r:container_file_t:s0:c1,c2"
	f.edit(func() {
		f.sandboxInfo = `{"runtimeSpec":{"linux":{"mountLabel":"` + label + `"}}}`
	})
	pod := webConfig()
	pod.SELinux.User = "pods_u"
	sandbox := must(r.RunPod(t.Context(), pod))(t)
	if sent := f.sent("RunPodSandbox")[0].(*runtimeapi.RunPodSandboxRequest).Config.Linux.SecurityContext; sent.GetSelinuxOptions().GetUser() != "pods_u" {
		t.Errorf("sent %v", sent)
	}
	if got := must(r.SandboxStatus(t.Context(), sandbox))(t).MountLabel; got != label {
		t.Errorf("the label is %q", got)
	}
	create := func(security container.Security) *runtimeapi.LinuxContainerSecurityContext {
		config := appConfig()
		config.Security = security
		must(r.CreateContainer(t.Context(), sandbox, config))(t)
		sent := f.sent("CreateContainer")
		return sent[len(sent)-1].(*runtimeapi.CreateContainerRequest).Config.Linux.SecurityContext
	}
	if sent := create(container.Security{}); sent.Apparmor != nil || sent.SelinuxOptions != nil {
		t.Errorf("by default: %v", sent)
	}
	if sent := create(container.Security{AppArmorProfile: "web", SELinux: corev1.SELinuxOptions{Type: "spc_t"}}); sent.Apparmor.GetLocalhostRef() != "web" ||
		sent.SelinuxOptions.GetType() != "spc_t" || sent.SelinuxOptions.GetLevel() != "s0:c1,c2" {
		t.Errorf("with a profile and a type: %v", sent)
	}
	if sent := create(container.Security{AppArmorUnconfined: true}); sent.Apparmor.GetProfileType() != runtimeapi.SecurityProfile_Unconfined {
		t.Errorf("unconfined: %v", sent)
	}
}

func TestOnlyTheSandboxsOwnShimIsFound(t *testing.T) {
	shim := exec.Command("sh", "-c", `sh -c 'echo $$; read line'; true`, "shim", "-id", "abc")
	input, output := must(shim.StdinPipe())(t), must(shim.StdoutPipe())(t)
	check(t, shim.Start())
	defer func() { _, _ = input.Close(), shim.Wait() }()
	var pid int
	must(fmt.Fscan(output, &pid))(t)
	if got := must(shimOf("abc", pid))(t); got != shim.Process.Pid {
		t.Errorf("got %d; want %d", got, shim.Process.Pid)
	}
	wantError(t, failure(shimOf("ab", pid)), nil, "no shim")
	wantError(t, failure(shimOf("abc", os.Getpid())), nil, "no shim")
}
