package controllers

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
)

// watcher is a leader on a clock of its own, with a pod on each machine.
type watcher struct {
	*world
	leader *leader
	now    time.Time
}

func newWatcher(grace time.Duration) *watcher {
	w := &watcher{world: newWorld(), now: time.Unix(1e9, 0)}
	w.leader = &leader{config: Config{Grace: grace}, pace: pace{settle: 10 * time.Second}, writer: newWriter(nil), refused: refusals{}}
	for name := range w.Machines {
		w.pod(name, name)
	}
	return w
}

// expect makes a pass every second, and wants these machines lost in each.
func (w *watcher) expect(t *testing.T, passes int, want string) {
	t.Helper()
	for i := range passes {
		lost := w.leader.observe(w.State, w.now).lost
		if got := strings.Join(slices.Sorted(maps.Keys(lost)), " "); got != want {
			t.Fatalf("in pass %d of %d the lost machines are %q, want %q", i+1, passes, got, want)
		}
		w.now = w.now.Add(time.Second)
	}
}

func TestSilenceCountsOnlyInUnbrokenContact(t *testing.T) {
	for name, interrupt := range map[string]func(*testing.T, *watcher){
		"a failed read": func(_ *testing.T, w *watcher) { w.leader.contact.lose() },
		"a frozen hour": func(_ *testing.T, w *watcher) { w.now = w.now.Add(time.Hour) },
		"a sign of life": func(t *testing.T, w *watcher) {
			w.Machines["a"] = newWorld().Machines["a"]
			w.expect(t, 1, "")
			w.silence("a")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWatcher(time.Minute)
			w.silence("a")
			w.expect(t, 59, "")
			interrupt(t, w)
			w.expect(t, 60, "")
			w.expect(t, 5, "a")
		})
	}
}

func TestAShortGraceStillWaitsForLeasesAfterAnOutage(t *testing.T) {
	w := newWatcher(time.Second)
	w.silence("a")
	w.expect(t, 10, "")
	w.expect(t, 1, "a")
}

func TestNothingIsLostWhileMostAreSilent(t *testing.T) {
	w := newWatcher(time.Minute)
	w.silence("a", "b")
	w.expect(t, 200, "")
	w.pod("d", "never-reported")
	w.expect(t, 1, "a b")
}

func TestTheOnlyMachineWithPodsCanBeLost(t *testing.T) {
	w := newWatcher(time.Minute)
	delete(w.Pods, "b")
	delete(w.Pods, "c")
	w.silence("a")
	w.expect(t, 60, "")
	w.expect(t, 1, "a")
}
