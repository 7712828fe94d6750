package catalog

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"podagent/agent/source"
	"podagent/manifests"
)

func TestEditCostsTheSameAtAnySize(t *testing.T) {
	cost := func(pods int) (allocations float64, appended int) {
		r := newRig(t, 1000)
		var snapshot source.Snapshot
		for i := range pods {
			snapshot.Units = append(snapshot.Units, source.Unit{Origin: fmt.Sprint("/pods/", i), Result: parse(podText(fmt.Sprint("p", i), "", "app"))})
		}
		r.Observe(source.KindFile, snapshot, time.Now())
		r.post(podText("posted", "", "app") + deploymentText(1, "app"))
		for range 3 {
			r.reconcile()
		}
		before, edits := r.file(), 0
		allocations = testing.AllocsPerRun(3, func() {
			edits++
			r.post(podText("posted", "", fmt.Sprint("app:", edits)))
			snapshot.Units[0].Result = parse(podText("p0", "", fmt.Sprint("app:", edits)))
			r.Observe(source.KindFile, snapshot, time.Now())
			r.reconcile()
		})
		added, kept := strings.CutPrefix(r.file(), before)
		if !kept || strings.Count(added, "\n") != 2*edits || r.partial < 2*edits {
			t.Fatalf("among %d pods, %d edits made %d short news, and wrote %.2000s", pods, 2*edits, r.partial, added)
		}
		return allocations, len(added)
	}
	fewAllocations, fewBytes := cost(2)
	manyAllocations, manyBytes := cost(300)
	// Sums and times vary in length.
	if manyAllocations > fewAllocations+150 || manyBytes > fewBytes+100 {
		t.Errorf("among 2 pods: %v allocations and %d bytes; among 300: %v and %d", fewAllocations, fewBytes, manyAllocations, manyBytes)
	}
}

func TestDroppedSecretLeavesTheFile(t *testing.T) { synctest.Test(t, droppedSecretLeavesTheFile) }

func droppedSecretLeavesTheFile(t *testing.T) {
	const first, second = "Zmlyc3Qh", "c2Vjb25k"
	r := newRig(t, 0)
	expect := func(when string, wantFirst, wantSecond bool) {
		t.Helper()
		for range 10 {
			time.Sleep(5 * time.Second)
			if r.reconcile(); len(r.leaving) > 0 {
				r.reconcile(r.leaving[0].UID)
			}
		}
		if file := r.file(); strings.Contains(file, first) != wantFirst || strings.Contains(file, second) != wantSecond {
			t.Fatalf("%s: %s", when, file)
		}
	}
	remove := func(kind manifests.Kind, name string) {
		r.commitWrite(r.Delete([]Key{{Kind: kind, Namespace: "default", Name: name}}, false))
	}
	r.post(podText("bystander", "", "app") + secretText(second, false))
	r.post(secretText(first, false))
	expect("edited", true, false)
	r.post(deploymentText(1, "app"))
	expect("in use", true, false)
	r.post(secretText(second, false))
	expect("rolled out", false, true)
	remove(manifests.KindSecret, "key")
	remove(manifests.KindDeployment, "web")
	expect("deleted", false, false)
}

func TestRemovedPodLeavesTheFile(t *testing.T) {
	r := newRig(t, 0)
	r.post(podText("bystander", "", "app"))
	r.post(podText("web", "", "private-image"))
	r.commitWrite(r.Delete([]Key{PodKey("default", "web")}, false))
	r.reconcile()
	r.reconcile(r.leaving[0].UID)
	if file := r.file(); strings.Contains(file, "private-image") || !strings.Contains(file, "bystander") {
		t.Errorf("the file holds %s", file)
	}
}
