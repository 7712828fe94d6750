//go:build e2e

package stats

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	cadvisor "github.com/google/cadvisor/info/v1"

	"podagent/agent/container"
	"podagent/internal/testkit"
)

const mebibyte = 1 << 20

// noRuntime makes sure that every figure comes from a cgroup.
type noRuntime struct{}

func (noRuntime) Usage(context.Context, container.ID) (container.Usage, error) {
	return container.Usage{}, container.ErrNotRunning
}

// start runs the test image, and returns once it has carried out work and
// serves on the port.
func start(t testing.TB, name string, port int, options, work string) Process {
	owner := rand.Text()
	testkit.CleanUpOwner(t, owner)
	id := testkit.Docker(t, strings.Fields(
		"run --detach --label=podagent.owner="+owner+" "+options+" "+testkit.Image(t)+" "+work+" -- serve :"+strconv.Itoa(port))...)
	testkit.Eventually(t, name+" has done its work", func() bool {
		return strings.Contains(testkit.Docker(t, "logs", "--tail=1", id), "serving on")
	})
	pid, err := strconv.Atoi(testkit.Docker(t, "inspect", "--format={{.State.Pid}}", id))
	check(t, err)
	return Process{ID: container.ID(id), Name: name, PID: pid}
}

func within(t *testing.T, what string, got, least, most uint64) {
	t.Helper()
	t.Logf("%s: %d", what, got)
	if got < least || got > most {
		t.Errorf("%s = %d, want %d to %d", what, got, least, most)
	}
}

func written(stats *cadvisor.ContainerStats) (most uint64) {
	for _, disk := range stats.DiskIo.IoServiceBytes {
		most = max(most, disk.Stats["Write"])
	}
	return most
}

func TestFiguresMatchKnownWork(t *testing.T) {
	const plenty = 1 << 62
	collector := New(noRuntime{}, func() []Pod { return nil })
	// fresh returns an answer whose newest sample was taken after the call.
	fresh := func(ask func() (*cadvisor.ContainerInfo, error)) (info *cadvisor.ContainerInfo) {
		t.Helper()
		asked := time.Now()
		testkit.Eventually(t, "a new sample", func() bool {
			var err error
			info, err = ask()
			check(t, err)
			return newest(info).Timestamp.After(asked)
		})
		return info
	}
	pod := podOf()
	ofMachine := func() (*cadvisor.ContainerInfo, error) { return collector.Machine(t.Context(), Query{}) }
	ofPod := func() (*cadvisor.ContainerInfo, error) { return collector.Pod(t.Context(), pod, Query{}) }
	ofWorker := func() (*cadvisor.ContainerInfo, error) {
		return collector.Container(t.Context(), pod, "worker", Query{})
	}
	machineBefore := newest(fresh(ofMachine))

	pod.Sandbox = start(t, "net", 8080, "", "fill /tmp/blob 4")
	inPod := "--network=container:" + string(pod.Sandbox.ID)
	worker := start(t, "worker", 8081, inPod+" --memory=256m --cpus=0.9 --cpu-shares=512 --volume=/data",
		"burn 500ms -- alloc 64 -- fill /data/blob 16")
	pod.Containers = []Process{worker}
	address := testkit.Docker(t, "inspect", "--format={{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", string(pod.Sandbox.ID))
	start(t, "client", 8080, "--log-opt=max-size=1m", "get http://"+address+":8080/files/tmp/blob -- echo")

	info := fresh(ofWorker)
	stats := newest(info)
	within(t, "CPU", stats.Cpu.Usage.Total, 500e6, 2500e6)
	within(t, "RSS", stats.Memory.RSS, 63*mebibyte, 80*mebibyte)
	within(t, "working set", stats.Memory.WorkingSet, 63*mebibyte, 110*mebibyte)
	if !info.Spec.HasDiskIo {
		t.Fatal("no disk figures: with cgroup v1 they may take root")
	}
	within(t, "written", written(stats), 16*mebibyte, 24*mebibyte)
	within(t, "sent", stats.Network.TxBytes, 4*mebibyte, 5*mebibyte)
	expect(t, "memory limit", info.Spec.Memory.Limit, 256*mebibyte)
	expect(t, "CPU limit", info.Spec.Cpu.Quota*10/info.Spec.Cpu.Period, 9)

	whole := newest(fresh(ofPod))
	within(t, "pod's CPU", whole.Cpu.Usage.Total, stats.Cpu.Usage.Total+1, stats.Cpu.Usage.Total+1000e6)
	within(t, "pod's RSS", whole.Memory.RSS, stats.Memory.RSS+1, 110*mebibyte)
	within(t, "pod's sent", whole.Network.TxBytes, 4*mebibyte, 5*mebibyte)

	machine := newest(fresh(ofMachine))
	within(t, "machine's CPU", machine.Cpu.Usage.Total-machineBefore.Cpu.Usage.Total, 450e6, plenty)
	within(t, "machine's written", written(machine)-written(machineBefore), 16*mebibyte, plenty)
	within(t, "machine's RSS", machine.Memory.RSS, whole.Memory.RSS, plenty)

	testkit.Docker(t, "kill", string(worker.ID))
	testkit.Eventually(t, "the worker is not running", func() bool {
		_, err := ofWorker()
		return errors.Is(err, container.ErrNotRunning)
	})
	pod.Containers = []Process{start(t, "worker", 8081, inPod, "burn 100ms")}
	restarted := newest(fresh(ofPod))
	within(t, "pod's CPU after a restart", restarted.Cpu.Usage.Total, whole.Cpu.Usage.Total+100e6, whole.Cpu.Usage.Total+1000e6)
	within(t, "pod's written after a restart", written(restarted), written(whole), plenty)
	within(t, "pod's RSS after a restart", restarted.Memory.RSS, 1, 40*mebibyte)
}

func TestPodOnTheHostsNetwork(t *testing.T) {
	pod := podOf()
	pod.Sandbox = start(t, "net", testkit.FreePort(t), "--network=host", "echo")
	info, err := New(noRuntime{}, func() []Pod { return nil }).Pod(t.Context(), pod, Query{})
	check(t, err)
	within(t, "RSS", newest(info).Memory.RSS, 1, 40*mebibyte)
}

func BenchmarkContainerSample(b *testing.B) {
	pod := Pod{Sandbox: start(b, "net", 8080, "--network=none", "echo")}
	benchmarkMeter(b, newContainerMeter(newHost(noRuntime{}), pod.Sandbox), pod)
}

func BenchmarkPodSample(b *testing.B) {
	pod := Pod{Sandbox: start(b, "net", 8080, "--network=none", "echo"), Containers: []Process{start(b, "app", 8080, "--network=none", "echo")}}
	benchmarkMeter(b, newPodMeter(newHost(noRuntime{})), pod)
}
