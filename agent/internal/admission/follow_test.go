package admission

import (
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"podagent/agent/internal/admission/debounce"
	"podagent/agent/internal/store"
	"podagent/agent/source"
)

func (r *rig) observe(kind source.Kind, snapshot source.Snapshot) {
	r.Observe(kind, snapshot, time.Now())
	r.sync()
}

func (r *rig) pod(name string) store.Entry {
	return r.store.Snapshot().Get(store.PodKey("default", name))
}

func TestRemovalThatEndsAGapFreesWhatLayInIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 0)
		r.observe(source.KindEtcd, source.Snapshot{Units: []source.Unit{
			{Origin: "/etcd/last", Result: parse(podText("last", "", "app"))},
			{Origin: "/etcd#hidden", Result: parse(podText("hidden", "", "app"))},
		}})
		r.observe(source.KindEtcd, source.Snapshot{Gaps: []source.Gap{{Prefix: "/etcd#", While: "/etcd/", Err: errors.New("a gap")}}})
		for range 3 {
			time.Sleep(debounce.After)
			r.sync(r.leaving()...)
		}
		if r.pod("hidden").Exists() {
			t.Errorf("the pod is still declared: %v", r.status.Reports())
		}
	})
}

func TestFileGetsTheUIDThatALaterFileGivesUp(t *testing.T) {
	r := newRig(t, 0)
	units := []source.Unit{{Origin: "/pods/1", Result: parse(podText("wants", "uid: first", "app"))}, {Origin: "/pods/2", Result: parse(podText("has", "uid: first", "app"))}}
	r.observe(source.KindFile, source.Snapshot{Units: units[1:]})
	r.observe(source.KindFile, source.Snapshot{Units: units})
	units[1].Result = parse(podText("has", "uid: second", "app"))
	r.observe(source.KindFile, source.Snapshot{Units: units})
	if r.sync(r.leaving()...); r.pod("wants").UID != "first" {
		t.Errorf("the pod is not declared: %v", r.status.Reports())
	}
}

func TestPostWithOtherWarningsStillShowsItsRival(t *testing.T) {
	r, posted := newRig(t, 0), podText("web", "unknown: field", "app")
	r.post(posted)
	r.observe(source.KindFile, source.Snapshot{Units: []source.Unit{{Origin: "/pods/1", Result: parse(podText("web", "", "rival"))}}})
	if r.post("\n" + posted); !strings.Contains(r.pod("web").Admission.Refusal, "already declared") {
		t.Errorf("the pod has %+v", r.pod("web").Admission)
	}
}

func TestNothingIsSettledWhileTheStoreIsUnsaved(t *testing.T) {
	r := newRig(t, 0)
	for _, s := range sources {
		r.observe(s.Kind(), source.Snapshot{})
	}
	r.must(os.Symlink("/dev/full", store.Path(r.root)+".new"))
	r.Observe(source.KindFile, source.Snapshot{Units: []source.Unit{{Origin: "/pods/1", Result: parse(podText("web", "", "app"))}}}, time.Now())
	r.Sync(time.Now())
	if err := r.store.Flush(nil); err == nil || !r.status.Settled || r.Status().Settled {
		t.Errorf("the write returned %v; settled was %t, and is %t", err, r.status.Settled, r.Status().Settled)
	}
}
