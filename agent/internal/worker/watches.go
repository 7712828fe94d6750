package worker

import (
	"context"
	"slices"

	"podagent/agent/container"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/probe"
)

// watches keeps a probe.Watch on each running container.
type watches struct {
	pod
	active map[container.ID]watch
}

type watch struct {
	*probe.Watch
	cancel context.CancelFunc
}

func newWatches(p pod) watches { return watches{pod: p, active: map[container.ID]watch{}} }

// follow begins to watch new runs, and writes what the watches have
// found into the runs. A watch outlasts an edit, until its run is stopped.
func (w *watches) follow(ctx context.Context, version *podspec.Version, observed plan.Observed, stopping func(container.ID) bool) {
	for i := range observed.Runs {
		run := &observed.Runs[i]
		if !run.Running() || run.Stop != "" || stopping(run.ID) {
			continue
		}
		current, watched := w.active[run.ID]
		if !watched {
			if run.Spec == nil {
				continue
			}
			current = w.begin(ctx, version, *run, observed.Sandbox(run.Sandbox).IP)
		}
		run.Health, run.Stop = current.State()
	}
}

func (w *watches) begin(ctx context.Context, version *podspec.Version, run plan.Run, podIP string) watch {
	ctx, cancel := context.WithCancel(ctx)
	target := w.probeTarget(version, run.ID, podIP)
	begun := watch{probe.NewWatch(target, run.Spec, run.Health, w.events.Container(run.Name), w.wake), cancel}
	w.active[run.ID] = begun
	w.tasks.Go(func() { begun.Run(ctx, run.StartedAt) })
	return begun
}

// release ends the watches of runs that have exited or are being stopped.
func (w *watches) release(observed plan.Observed, stopping func(container.ID) bool) {
	for id, current := range w.active {
		wanted := func(run plan.Run) bool { return run.ID == id && run.Running() && run.Stop == "" }
		if stopping(id) || !slices.ContainsFunc(observed.Runs, wanted) {
			current.cancel()
			delete(w.active, id)
		}
	}
}

// probeTarget takes a nil version for a pod of unknown spec.
func (p pod) probeTarget(version *podspec.Version, id container.ID, podIP string) *probe.Target {
	return &probe.Target{Runtime: p.Runtime, ID: id, IP: podIP, HostNetwork: version != nil && version.Pod.Spec.HostNetwork, Secrets: p.secrets}
}
