package catalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/source"
	"podagent/manifests"
)

// history makes random steps, each of which it applies to any number of catalogs.
type history struct {
	*rand.Rand
	// files and posted hold what words a manifest anew, so that most steps are edits.
	files  map[string]func() string
	posted func() string
	units  map[string]*manifests.Result
}

func oneOf[T any](h *history, choices ...T) T { return choices[h.IntN(len(choices))] }

func (h *history) manifest() func() string {
	name, image := oneOf(h, "a", "b", "c", "d", "e", "f", "g", "h"), func() string { return oneOf(h, "one", "two", "three", "bad") }
	switch h.IntN(12) {
	case 0:
		return func() string { return deploymentText(1+h.IntN(2), image()) }
	case 1:
		return func() string { return secretText(oneOf(h, "b25l", "dHdv"), h.IntN(4) == 0) }
	case 2:
		return func() string {
			return fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: %d}]}}\n", 80+h.IntN(2))
		}
	case 3:
		first, second := h.manifest(), h.manifest()
		return func() string { return first() + second() }
	case 4, 5:
		return func() string {
			return podText(name, oneOf(h, "", "annotations: {"+manifests.RollbackAfter+": 5s}"), image())
		}
	case 6:
		return func() string {
			return podText(name, oneOf(h, "", "uid: first", "uid: second", "unknown: field"), image())
		}
	}
	return func() string { return podText(name, "", image()) }
}

func (h *history) observe(err error) func(*rig) {
	snapshot := source.Snapshot{Err: err}
	for _, origin := range slices.Sorted(maps.Keys(h.units)) {
		snapshot.Units = append(snapshot.Units, source.Unit{Origin: origin, Result: h.units[origin]})
	}
	return func(r *rig) { r.Observe(source.KindFile, snapshot, time.Now()) }
}

// write leaves out what is refused.
func write(draft func(*rig) (*Write, error)) func(*rig) {
	return func(r *rig) {
		if w, err := draft(r); err == nil {
			r.must(w.Commit())
		}
	}
}

func (h *history) step() func(*rig) {
	file, pod := oneOf(h, "/pods/1", "/pods/2", "/pods/3"), PodKey("default", oneOf(h, "a", "b", "c", "d"))
	switch kind := h.IntN(30); {
	case kind < 2:
		delete(h.files, file)
		delete(h.units, file)
	case kind < 3:
		h.units[file] = parse("kind: [")
	case kind < 4:
		return h.observe(fmt.Errorf("unreadable"))
	case kind < 6:
		keys := []Key{pod, {Kind: oneOf(h, manifests.KindSecret, manifests.KindDeployment, manifests.KindService), Namespace: "default", Name: oneOf(h, "web", "key")}}
		return write(func(r *rig) (*Write, error) { return r.Delete(keys, false) })
	case kind < 7:
		return write(func(r *rig) (*Write, error) { return r.Restart(pod, false) })
	case kind < 8:
		return func(r *rig) { r.Catalog = r.open(r.maxPods) }
	case kind < 12:
		time.Sleep(3 * time.Second)
		return func(*rig) {}
	case kind < 19:
		if h.posted == nil || kind < 14 {
			h.posted = h.manifest()
		}
		posted := *parse(h.posted())
		return write(func(r *rig) (*Write, error) {
			if kind == 12 {
				return r.Replace(posted)
			}
			return r.Merge(posted, false)
		})
	default:
		if h.files[file] == nil || kind == 19 {
			h.files[file] = h.manifest()
		}
		h.units[file] = parse(h.files[file]())
	}
	return h.observe(nil)
}

// shown is all that the agent has of a catalog.
func (r *rig) shown() []string {
	lines := []string{content(r.Catalog), fmt.Sprint(r.reports), fmt.Sprint(len(r.leaving))}
	for _, uid := range slices.Sorted(maps.Keys(r.told)) {
		pod := r.told[uid]
		encoded, _ := json.Marshal(pod)
		lines = append(lines, fmt.Sprint(string(encoded), pod.Images, pod.Config.Digests(), pod.RolledBack, pod.Stale, pod.Unconfirmed))
	}
	return lines
}

// sameBytes makes every UID of a step the same in both catalogs.
func sameBytes(seed, step int) *rand.ChaCha8 {
	return rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(step)})
}

func TestShortcutsEqualFullPassesAndTheDisk(t *testing.T) {
	defer uuid.SetRand(nil)
	histories, partial := 5, 0
	if asked, err := strconv.Atoi(os.Getenv("PODAGENT_SIM_HISTORIES")); err == nil {
		histories = asked
	}
	for seed := range histories {
		synctest.Test(t, func(t *testing.T) {
			h := &history{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), files: map[string]func() string{}, units: map[string]*manifests.Result{}}
			maxPods := oneOf(h, 0, 0, 4)
			quick, full := newRig(t, maxPods), newRig(t, maxPods)
			for step := range 60 {
				apply, tearDown := h.step(), h.IntN(2) == 0
				var due []time.Time
				for _, r := range []*rig{quick, full} {
					uuid.SetRand(sameBytes(seed, step))
					if apply(r); r == full {
						r.unsettle()
					}
					var tornDown []types.UID
					for _, gone := range r.leaving {
						if tearDown {
							tornDown = append(tornDown, gone.UID)
						}
					}
					due = append(due, r.reconcile(tornDown...))
				}
				if diff := cmp.Diff(full.shown(), quick.shown()); diff != "" || !due[0].Equal(due[1]) {
					t.Fatalf("seed %d, step %d: due %v, and against full passes:\n%s", seed, step, due, diff)
				}
				if diff := cmp.Diff(content(quick.Catalog), content(quick.open(0))); diff != "" {
					t.Fatalf("seed %d, step %d: on the disk:\n%s", seed, step, diff)
				}
			}
			partial += quick.partial
		})
	}
	if partial < histories {
		t.Errorf("only %d steps took the shortcut", partial)
	}
}

func TestEditOfConfigReachesItsReaders(t *testing.T) {
	r := newRig(t, 0)
	r.post(podText("reader", "", "app") + secretText("b25l", false))
	r.reconcile()
	r.post(secretText("dHdv", false))
	reader := r.told[r.get(PodKey("default", "reader")).UID]
	if got := reader.Config.All()[0].Secret.Data["value"]; string(got) != "two" {
		t.Errorf("the pod has %q", got)
	}
}
