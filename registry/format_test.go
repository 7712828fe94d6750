package registry

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
)

// testdata/format1 has a file for each key that format 1 wrote. It must never be changed.
func TestOpensFormat1(t *testing.T) {
	r := newRig(t)
	stored := os.DirFS("testdata/format1")
	r.is(fs.WalkDir(stored, ".", func(path string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() {
			r.put(cluster.Root+path, string(must(fs.ReadFile(stored, path))))
		}
		return err
	}), nil)
	r = r.another()
	state := must(r.Follow(r.ctx).Current(r.ctx))
	type facts struct {
		Machine, Controller, Unplaced string
		Reported                      bool
	}
	pods := map[string]facts{}
	for id, pod := range state.Pods {
		equal(t, must(r.GetPod(r.ctx, id)), pod)
		stem, _, _ := strings.Cut(id, "-")
		pods[stem] = facts{pod.Object.Spec.NodeName, pod.Controller, pod.Unplaced, pod.Report != nil}
	}
	equal(t, pods, map[string]facts{"solo": {"m1", "", "", true}, "web": {"", "web", "no room", false}, "kept": {"m1", "", "", false}})
	equal(t, *state.Controllers["web"].Spec.Replicas, 2)
	equal(t, state.Services["db"].PeerPorts, []int32{32767})
	equal(t, state.Services["db"].Object.Spec.Type, corev1.ServiceTypeNodePort)
	equal(t, state.Endpoints["db"].Endpoints, []string{"10.0.0.1:32767"})
	equal(t, state.Machines["m1"].Address, "10.0.0.1")

	// Writing a pod again must not restart it.
	before := r.listed("m1")
	r.is(r.DeleteService(r.ctx, "db"), nil)
	must(r.UpdatePod(r.ctx, state.Pods["solo"].Object))
	equal(t, r.listed("m1"), before)

	// Only the stored cursor keeps the deleted Service's peer port from being given out next.
	equal(t, must(r.CreateService(r.ctx, newService("next", corev1.ServiceTypeClusterIP, 80))).PeerPorts, []int32{32766})
}

func TestRefusesOtherFormats(t *testing.T) {
	r := newRig(t)
	equal(t, r.value(cluster.FormatKey), "1")
	for value, advice := range map[string]string{"2": "upgrade", "junk": "another program"} {
		r.put(cluster.FormatKey, value)
		if _, err := Open(r.ctx, r.client); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("format %q gives %v", value, err)
		}
	}
}
