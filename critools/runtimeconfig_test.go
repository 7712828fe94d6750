package critools

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
)

func (f *fakeCRI) configure(config, network string) {
	f.edit(func() {
		f.status.Info = map[string]string{"config": config, "cniconfig": fmt.Sprintf(`{"Networks":[{"IFName":"eth0","Config":{"Source":%q}}]}`, network)}
	})
}

func TestNoNetworkPlugin(t *testing.T) {
	f, r := startFake(t, Options{})
	f.configure(`{"containerdRootDir":"/var/lib/containerd"}`, "")
	f.edit(func() {
		f.status.Status = &runtimeapi.RuntimeStatus{Conditions: []*runtimeapi.RuntimeCondition{{Type: runtimeapi.NetworkReady, Message: "not initialized"}}}
	})
	const remedy = "run `podagent setup-containerd`"
	config := webConfig()
	wantError(t, failure(r.RunPod(t.Context(), config)), nil, remedy)
	wantError(t, failure(r.PodNetwork(t.Context(), netip.Prefix{})), nil, remedy)
	config.Namespaces.HostNetwork = true
	must(r.RunPod(t.Context(), config))(t)
}

func TestNoSandboxImage(t *testing.T) {
	f, r := startFake(t, Options{})
	f.configure(`{"sandboxImage":"registry.test/pause:3"}`, "")
	f.on("RunPodSandbox", refuse(codes.DeadlineExceeded, "dial: i/o timeout"))
	wantError(t, failure(r.RunPod(t.Context(), webConfig())), nil, "registry.test/pause:3; import what `podagent sandbox-image` writes")

	// containerd 2 names it only in the error.
	f.configure(`{"containerdRootDir":"/var/lib/containerd"}`, "")
	f.on("RunPodSandbox", refuse(codes.Unknown, `failed to start sandbox "5a": failed to get sandbox image "registry.test/pause:4": failed to pull image`))
	wantError(t, failure(r.RunPod(t.Context(), webConfig())), nil, "registry.test/pause:4; run `podagent setup-containerd`")
	f.on("RunPodSandbox", refuse(codes.Unknown, "no space left"))
	if err := failure(r.RunPod(t.Context(), webConfig())); contains(err, "sandbox image") {
		t.Errorf("another failure is blamed on the image: %v", err)
	}
}

func TestUnknownSubnet(t *testing.T) {
	_, r := startFake(t, Options{})
	wantError(t, failure(r.PodNetwork(t.Context(), netip.Prefix{})), nil, "-pod_cidr")
}

func TestPortsThatCannotBePublished(t *testing.T) {
	f, r := startFake(t, Options{})
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	config := webConfig(container.PortMapping{HostIP: "127.0.0.1", HostPort: int32(listener.Addr().(*net.TCPAddr).Port), ContainerPort: 80})
	wantError(t, failure(r.RunPod(t.Context(), config)), nil, "address already in use")
	f.configure("", `{"name":"pods","plugins":[{"type":"bridge"}]}`)
	wantError(t, failure(r.RunPod(t.Context(), config)), nil, "portmap")
}

func TestSystemdCgroupsAndPrivilege(t *testing.T) {
	f, r := startFake(t, Options{})
	f.configure(`{"containerd":{"defaultRuntimeName":"runc","runtimes":{"runc":{"options":{"SystemdCgroup":true}}}}}`, "")
	config := webConfig()
	config.Privileged = true
	must(r.CreateContainer(t.Context(), must(r.RunPod(t.Context(), config))(t), appConfig()))(t)
	for _, sent := range []*runtimeapi.PodSandboxConfig{
		f.sent("RunPodSandbox")[0].(*runtimeapi.RunPodSandboxRequest).Config, f.sent("CreateContainer")[0].(*runtimeapi.CreateContainerRequest).SandboxConfig,
	} {
		if sent.Linux.CgroupParent != "/system.slice" || !sent.Linux.SecurityContext.Privileged || sent.Hostname != "web" {
			t.Errorf("sent %v", sent)
		}
	}
}

func TestLimits(t *testing.T) {
	f, r := startFake(t, Options{})
	r.cgroupRoot = t.TempDir()
	sandbox := must(r.RunPod(t.Context(), webConfig()))(t)
	create := func(controllers string, limits container.Resources) error {
		check(t, os.WriteFile(filepath.Join(r.cgroupRoot, "cgroup.controllers"), []byte(controllers), 0o600))
		config := appConfig()
		config.Resources = limits
		return failure(r.CreateContainer(t.Context(), sandbox, config))
	}
	wantError(t, create("cpu", container.Resources{MemoryLimit: 64}), nil, "cannot enforce a memory limit")
	wantError(t, create("cpuset memory", container.Resources{CPULimit: 500}), nil, "cannot enforce a CPU limit")
	check(t, create("cpu memory", container.Resources{MemoryLimit: 64, MemoryRequest: 99, CPULimit: 500}))
	sent := f.sent("CreateContainer")[0].(*runtimeapi.CreateContainerRequest).Config.Linux.Resources
	if sent.MemoryLimitInBytes != 64 || sent.Unified["memory.low"] != "64" || sent.CpuQuota*2 != sent.CpuPeriod {
		t.Errorf("sent %v", sent)
	}
	f.configure(`{"disableCgroup":true}`, "")
	wantError(t, create("cpu memory", container.Resources{CPUShares: 2}), nil, "disable_cgroup")
}

func TestUIDStaysUnderTheLogDirectory(t *testing.T) {
	_, r := startFake(t, Options{})
	config := webConfig()
	config.Pod.UID = "../up"
	wantError(t, failure(r.RunPod(t.Context(), config)), nil, "cannot name a directory")
}
