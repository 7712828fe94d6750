package worker

import (
	"context"

	"podagent/agent/container"
	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/pod/probe"
)

// probes keeps a probe.Watch on each running container.
type probes struct {
	*pod
	active map[container.ID]watch
}

type watch struct {
	*probe.Watch
	cancel context.CancelFunc
}

// follow begins to watch new runs, and writes what the watches have
// found into the runs. A watch outlasts an edit, until its run is stopped.
func (p *probes) follow(ctx context.Context, version *podspec.Version, observed plan.Observed) {
	for i := range observed.Runs {
		run := &observed.Runs[i]
		if !run.Running() || run.Stop != "" {
			continue
		}
		current, watched := p.active[run.ID]
		if !watched {
			if run.Spec == nil {
				continue
			}
			current = p.begin(ctx, version, *run, observed.Sandbox(run.Sandbox).IP)
		}
		run.Health, run.Stop = current.State()
	}
}

func (p *probes) begin(ctx context.Context, version *podspec.Version, run plan.Run, podIP string) watch {
	ctx, cancel := context.WithCancel(ctx)
	target := p.probeTarget(version, run.ID, podIP)
	begun := watch{probe.NewWatch(target, run.Spec, run.Health, p.events.Container(run.Name), p.wake), cancel}
	p.active[run.ID] = begun
	p.tasks.Go(func() { begun.Run(ctx, run.StartedAt) })
	return begun
}

// release ends the watches of runs that have exited or are being stopped.
func (p *probes) release(observed plan.Observed) {
	for id, current := range p.active {
		if run := observed.Run(id); run == nil || !run.Running() || run.Stop != "" {
			current.cancel()
			delete(p.active, id)
		}
	}
}

// probeTarget takes a nil version for a pod of unknown spec.
func (p *pod) probeTarget(version *podspec.Version, id container.ID, podIP string) *probe.Target {
	return &probe.Target{Runtime: p.Runtime, ID: id, IP: podIP, HostNetwork: version != nil && version.Pod.Spec.HostNetwork, Secrets: p.secrets}
}
