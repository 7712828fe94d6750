//go:build e2e

package cniplugin

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"podagent/agent/container"
	"podagent/critools"
	"podagent/internal/host/netns"
	"podagent/internal/runtimes/cni"
	"podagent/internal/testkit"
)

func init() { runTests = func(m *testing.M) int { return testkit.Isolated(m.Run) } }

func check(t *testing.T, err error) {
	t.Helper()
	must(0, err)(t)
}

func TestOnContainerd(t *testing.T) {
	containerd := testkit.StartContainerd(t, testkit.WithAgentPlugin(must(os.Executable())(t)))
	ctx, r := t.Context(), must(critools.New(critools.Options{Endpoint: containerd.Socket(), Owner: t.TempDir()}))(t)
	defer r.Close()
	if network := must(r.CededNetwork(ctx))(t); network.Foreign {
		t.Errorf("the network is %+v", network)
	}
	must(r.CheckNetwork(ctx))(t)
	must(r.ImageStatus(ctx, must(r.SystemImage(ctx))(t)))(t)

	config := container.SandboxConfig{
		Pod: container.PodIdentity{UID: "web", Namespace: "default", Name: "web", Source: "api"}, Meta: container.Meta{Name: container.SandboxName, Hash: "5a"}, Hostname: "web",
	}
	if _, err := r.RunPod(ctx, config); !strings.Contains(fmt.Sprint(err), "has no annotation") {
		t.Errorf("a sandbox with no address: %v", err)
	}
	config.Meta.Network = "10.99.0.7"
	run := func() container.SandboxStatus {
		t.Helper()
		status := must(r.SandboxStatus(ctx, must(r.RunPod(ctx, config))(t)))(t)
		if status.IP != config.Meta.Network {
			t.Errorf("it has the address %q", status.IP)
		}
		return status
	}
	sandbox := run()
	namespace := must(netns.Open(sandbox.PID, string(sandbox.ID)))(t)
	var up []string
	check(t, errors.Join(netns.Do(namespace, func() error {
		links, err := net.Interfaces()
		for _, link := range links {
			if link.Flags&net.FlagUp != 0 {
				up = append(up, link.Name)
			}
		}
		return err
	}), namespace.Close()))
	if fmt.Sprint(up) != "[lo]" {
		t.Errorf("the links that are up: %v", up)
	}
	containerd.Stop(syscall.SIGKILL)
	check(t, containerd.Start())
	testkit.Eventually(t, "containerd remembers the address", func() bool {
		status, _ := r.SandboxStatus(ctx, sandbox.ID)
		return status.IP == config.Meta.Network
	})
	check(t, errors.Join(r.KillPod(ctx, sandbox.ID), r.RemovePod(ctx, sandbox.ID)))

	// A power cut.
	sandbox = run()
	check(t, syscall.Kill(sandbox.PID, syscall.SIGKILL))
	testkit.Eventually(t, "the sandbox has ended", func() bool { return must(r.SandboxStatus(ctx, sandbox.ID))(t).State == container.StateExited })
	results := cni.Results(cni.ResultsDir, string(sandbox.ID))
	if len(results) == 0 {
		t.Fatal("containerd keeps no results")
	}
	for _, path := range results {
		check(t, os.Truncate(path, 0))
	}
	check(t, containerd.Reboot())
	testkit.Eventually(t, "the connection is back", func() bool {
		_, err := r.ListPods(ctx, "")
		return err == nil
	})
	check(t, errors.Join(r.RemovePod(ctx, sandbox.ID), r.RemovePod(ctx, run().ID)))
	if left := must(r.ListPods(ctx, ""))(t); len(left) > 0 || cni.Results(cni.ResultsDir, string(sandbox.ID)) != nil {
		t.Errorf("left: %+v, or the results", left)
	}
}
