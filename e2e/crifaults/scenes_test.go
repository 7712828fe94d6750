//go:build e2e

package crifaults

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"runtime"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/internal/testkit"
)

// scene prepares what it needs, arms the fault, and then acts. The scenes in
// this file leave it to the agent to try again.
type scene func(*rig)

func (s scene) name() string {
	return path.Ext(runtime.FuncForPC(reflect.ValueOf(s).Pointer()).Name())[1:]
}

func createPod(r *rig) {
	r.arm()
	r.declare(subject, podSpec{})
}

func replaceContainer(r *rig) {
	r.running()
	r.arm()
	r.declare(subject, podSpec{version: r.subject.version + 1, host: r.subject.host})
}

func replaceSandbox(r *rig) {
	r.running()
	r.arm()
	r.declare(subject, podSpec{version: r.subject.version, host: r.subject.host + 1})
}

func deletePod(r *rig) {
	r.running()
	r.arm()
	r.remove(subject)
}

func crash(r *rig) {
	r.running()
	id, err := r.containerd.soleContainer(subject)
	r.must(err)
	r.arm()
	_, err = r.containerd.StopContainer(r.Context(), &runtimeapi.StopContainerRequest{ContainerId: id})
	r.must(err)
	r.starts = append(r.starts, r.subject.greeting(subject))
}

func restartAgent(r *rig) {
	r.stopAgent()
	r.arm()
	r.startAgent()
}

func pullImage(r *rig) {
	program, err := get(r.Context(), r.awaitRunning(bystander, podSpec{}).Object.Status.PodIP, "/files/demo")
	r.must(err)
	r.must(os.WriteFile(r.path("data/demo"), program, 0o755))
	r.arm()
	r.declare(subject, podSpec{image: testkit.StartRegistry(r, false, nil) + "/app:1"})
}

// probeLiveness requires that a fault of the runtime is not held against the container.
func probeLiveness(r *rig) {
	r.running()
	r.declare(subject, podSpec{version: r.subject.version + 1, probed: true})
	r.running()
	r.arm()
	r.await(func() error {
		// The strikes are over once a call has gone by without one.
		if left := r.left.Load(); left >= -1 {
			return fmt.Errorf("%d probes have been made", strikes-left)
		}
		return nil
	})
}

// rotateLog ends when the runtime writes to a new file.
func rotateLog(r *rig) {
	pod := r.running()
	logs, err := filepath.Glob(r.path("root/logs/" + string(pod.UID) + "/*.log"))
	if err != nil || len(logs) != 1 {
		r.Fatalf("the subject's logs are %v: %v", logs, err)
	}
	const oversize = 11_000_000
	r.arm()
	r.must(os.Truncate(logs[0], oversize))
	r.await(func() error {
		if err := greets(r.Context(), pod.Object.Status.PodIP, r.subject.greeting(subject)); err != nil {
			return err
		}
		info, err := os.Stat(logs[0])
		if err == nil && (info.Size() == 0 || info.Size() >= oversize) {
			return fmt.Errorf("the log holds %d bytes", info.Size())
		}
		return err
	})
}
