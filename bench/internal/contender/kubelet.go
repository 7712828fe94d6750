package contender

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/bench/internal/daemon"
	"podagent/bench/internal/program"
)

// It has no API server, and serves only its read-only port, on loopback. It
// must not evict pods or remove images, however full the disk is.
const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: %q
podLogsDir: %q
volumePluginDir: %q
containerRuntimeEndpoint: unix://%s
address: 127.0.0.1
readOnlyPort: %d
healthzPort: 0
enableServer: false
authentication: {anonymous: {enabled: false}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
maxPods: %d
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
`

// A kubelet wants these settings, which hold for the whole machine. It is shown files in their place.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory": "1", "vm/panic_on_oom": "0", "kernel/panic": "10", "kernel/panic_on_oops": "1",
	"kernel/keys/root_maxkeys": "1000000", "kernel/keys/root_maxbytes": "25000000",
}

// relistPeriod is how often a kubelet asks its runtime for changes.
const relistPeriod = time.Second

// kubelet runs static pods on a containerd of its own, since it removes all others.
type kubelet struct {
	directory
	server  *daemon.Daemon
	runtime *criRuntime
}

func (s *Stage) kubelet(ctx context.Context, dir string) (Contender, error) {
	if err := require("kubelet"); err != nil {
		return Contender{}, err
	}
	version, err := tool{command: []string{"kubelet"}}.run(ctx, "--version")
	if err != nil {
		return Contender{}, err
	}
	k := &kubelet{}
	if k.directory, err = newDirectory(dir, s.marksDir); err != nil {
		return Contender{}, err
	}
	if k.runtime, err = startContainerd(ctx, filepath.Join(dir, "containerd")); err != nil {
		return Contender{}, err
	}
	if err := k.launch(ctx, dir); err != nil {
		return Contender{}, err
	}
	return Contender{Driver: k, Setup: version + "; " + k.runtime.setup, Server: k.server, RuntimePID: k.runtime.pid}, k.Sleep()
}

func (k *kubelet) launch(ctx context.Context, dir string) error {
	ports, err := daemon.FreePorts(1)
	if err != nil {
		return err
	}
	in := func(name string) string { return filepath.Join(dir, name) }
	config := fmt.Appendf(nil, kubeletConfig, k.watched, in("logs"), in("plugins"), k.runtime.socket, ports[0], maxPods)
	if err := errors.Join(os.WriteFile(in("config.yaml"), config, 0o644), hide("/var/log"), shieldSysctls(dir)); err != nil {
		return err
	}
	k.server, err = daemon.Start(ctx, in("log"), ports[0], "kubelet", "--config="+in("config.yaml"),
		"--root-dir="+in("root"), "--cert-dir="+in("pki"), "--hostname-override=bench", "--containerd="+k.runtime.socket)
	return err
}

func shieldSysctls(dir string) error {
	for name, value := range kubeletSysctls {
		standIn := filepath.Join(dir, filepath.Base(name))
		if err := os.WriteFile(standIn, []byte(value+"\n"), 0o644); err != nil {
			return err
		}
		if err := unix.Mount(standIn, "/proc/sys/"+name, "", unix.MS_BIND, ""); err != nil {
			return fmt.Errorf("cannot cover the sysctl %s: %w", name, err)
		}
	}
	return nil
}

func (k *kubelet) Sleep() error { return k.server.Freeze() }

// Wake lets its overdue timers fire. It then waits a random part of the
// period, or each turn would meet the listings at the same phase.
func (k *kubelet) Wake(ctx context.Context) error {
	if err := k.server.Thaw(); err != nil {
		return err
	}
	return program.Pause(ctx, relistPeriod/2+rand.N(relistPeriod))
}

// Clear leaves the stopping to the kubelet, and then removes what that would keep for a minute.
func (k *kubelet) Clear(ctx context.Context) error {
	if err := k.directory.Clear(ctx); err != nil {
		return err
	}
	err := k.server.Await(ctx, 100*time.Millisecond, func() error {
		sandboxes, err := k.runtime.sandboxes(ctx, nil)
		for _, sandbox := range sandboxes {
			if sandbox.GetState() == runtimeapi.PodSandboxState_SANDBOX_READY {
				return fmt.Errorf("the pod %s still runs", sandbox.GetMetadata().GetName())
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	// It learns of the exits from a listing, and cleans up every second one.
	if err := program.Pause(ctx, 2*relistPeriod); err != nil {
		return err
	}
	return program.Poll(ctx, relistPeriod, func() error { return k.runtime.removeAll(ctx, nil) })
}
