package agent

import (
	"cmp"
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/catalog"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/status"
	"podagent/agent/internal/worker"
)

// reasonHeld is given for a pod whose worker may not start yet.
const reasonHeld = "WaitingForRemoval"

// fleet keeps one worker for each pod that is declared or being removed.
type fleet struct {
	shared worker.Shared
	// changed is raised by every new report, and departures by every teardown that ends.
	changed    broadcast
	departures signal
	// reported asks the controllers to look at the pods, and renamed the workers at the Services' names.
	reported, renamed signal
	// stirred asks run to see which workers can start, vacated to retry after a port clash.
	stirred, vacated signal

	mu       sync.RWMutex
	declared map[types.UID]*member
	leaving  map[types.UID]*member
	byName   map[catalog.Key]*member
}

type member struct {
	*worker.Worker
	key           catalog.Key
	started, done bool
}

func newFleet(shared worker.Shared) *fleet {
	f := &fleet{
		shared:     shared,
		departures: newSignal(),
		reported:   newSignal(),
		renamed:    newSignal(),
		stirred:    newSignal(),
		vacated:    newSignal(),
		declared:   map[types.UID]*member{},
		leaving:    map[types.UID]*member{},
		byName:     map[catalog.Key]*member{},
	}
	f.shared.Reported, f.shared.Vacated = f.announce, f.vacated.raise
	return f
}

func (f *fleet) announce() {
	f.changed.raise()
	f.reported.raise()
	f.shared.Services.Poke()
}

// assign makes the workers match the catalog, and drops those of forgotten pods.
func (f *fleet) assign(declared, removed []podspec.Declaration, forgotten []types.UID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, uid := range forgotten {
		delete(f.leaving, uid)
	}
	for _, pod := range removed {
		m := cmp.Or(f.leaving[pod.UID], f.declared[pod.UID])
		if m == nil {
			m = f.newMember(pod)
		}
		m.Remove(pod.GraceSeconds)
		if f.leaving[pod.UID] == nil {
			f.leaving[pod.UID] = m
			delete(f.declared, pod.UID)
		}
	}

	// A worker that is left out here has never started: it waited for a leaving
	// pod with its UID, whose teardown now serves for both.
	before := f.declared
	f.declared = make(map[types.UID]*member, len(declared))
	clear(f.byName)
	for _, m := range f.leaving {
		f.byName[m.key] = m
	}
	for _, pod := range declared {
		m := before[pod.UID]
		if m == nil || m.key != catalog.KeyOf(pod.PodIdentity) {
			m = f.newMember(pod)
		}
		m.Declare(pod)
		f.declared[pod.UID], f.byName[m.key] = m, m
	}
	f.stirred.raise()
	f.announce()
}

// edit hands new declarations to workers that assign has made.
func (f *fleet) edit(declared []podspec.Declaration) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, pod := range declared {
		f.declared[pod.UID].Declare(pod)
	}
	f.announce()
}

func (f *fleet) newMember(pod podspec.Declaration) *member {
	return &member{Worker: worker.New(&f.shared, pod), key: catalog.KeyOf(pod.PodIdentity)}
}

// run starts workers as they become free to, and returns when all have stopped.
func (f *fleet) run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.stirred:
		case <-f.renamed:
			f.each(func(m *member) { m.Wake() })
		case <-f.vacated:
			f.each(func(m *member) { m.Retry() })
		}
		for _, m := range f.admit() {
			workers.Go(func() {
				if m.Run(ctx) {
					f.mu.Lock()
					m.done = true
					f.mu.Unlock()
					f.departures.raise()
				}
			})
		}
	}
}

// admit returns the workers to start now. A pod waits until an earlier one of
// its name has stopped, and until one with its UID is forgotten.
func (f *fleet) admit() []*member {
	f.mu.Lock()
	defer f.mu.Unlock()
	var admitted []*member
	occupied := map[catalog.Key]bool{}
	for _, m := range f.leaving {
		occupied[m.key] = occupied[m.key] || !m.Vacated()
		if !m.started {
			m.started, admitted = true, append(admitted, m)
		}
	}
	for uid, m := range f.declared {
		switch {
		case m.started:
		case occupied[m.key] || f.leaving[uid] != nil:
			m.Hold(status.Trouble{Reason: reasonHeld, Message: "an earlier pod with this name or UID is being removed"})
		default:
			m.started, admitted = true, append(admitted, m)
		}
	}
	return admitted
}

// finished returns the pods that have been torn down.
func (f *fleet) finished() []types.UID {
	f.mu.RLock()
	defer f.mu.RUnlock()
	var uids []types.UID
	for uid, m := range f.leaving {
		if m.done {
			uids = append(uids, uid)
		}
	}
	return uids
}

func (f *fleet) each(visit func(*member)) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, m := range f.declared {
		visit(m)
	}
	for _, m := range f.leaving {
		visit(m)
	}
}

func (f *fleet) eachLeaving(visit func(*member)) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, m := range f.leaving {
		visit(m)
	}
}

func (f *fleet) wake(uid types.UID) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, m := range []*member{f.declared[uid], f.leaving[uid]} {
		if m != nil {
			m.Wake()
		}
	}
}

// reports returns one report for each name. A declared pod hides a leaving one.
func (f *fleet) reports() []*status.Report {
	f.mu.RLock()
	defer f.mu.RUnlock()
	reports := make([]*status.Report, 0, len(f.byName))
	for _, m := range f.byName {
		reports = append(reports, m.Report())
	}
	return reports
}

// report returns nil for an unknown name.
func (f *fleet) report(key catalog.Key) *status.Report {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if m := f.byName[key]; m != nil {
		return m.Report()
	}
	return nil
}

// reportOf returns nil for a pod that has no worker yet.
func (f *fleet) reportOf(uid types.UID, leaving bool) *status.Report {
	f.mu.RLock()
	defer f.mu.RUnlock()
	m := f.declared[uid]
	if leaving && f.leaving[uid] != nil {
		m = f.leaving[uid]
	}
	if m == nil {
		return nil
	}
	return m.Report()
}

// livePodOf returns a pod of owner that has a sandbox. A workload with host ports has only one.
func (f *fleet) livePodOf(owner catalog.Key) (uid types.UID) {
	f.each(func(m *member) {
		if report := m.Report(); report.Owner == owner && report.Observed.LiveSandbox().ID != "" {
			uid = report.UID
		}
	})
	return uid
}

func (f *fleet) anyLeaving() bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return len(f.leaving) > 0
}
