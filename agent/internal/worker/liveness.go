package worker

import (
	"context"
	"sync/atomic"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/probe"
)

// liveness keeps one prober on each running container that declares a probe.
type liveness struct {
	pod
	probers map[container.ID]*prober
}

type prober struct {
	cancel context.CancelFunc
	failed atomic.Bool
}

func newLiveness(p pod) liveness { return liveness{pod: p, probers: map[container.ID]*prober{}} }

func (l *liveness) follow(ctx context.Context, version *podspec.Version, observed plan.Observed, starting map[string]bool, removed bool) {
	wanted := map[container.ID]bool{}
	for _, run := range observed.Runs {
		if removed || version == nil || !run.Running() || run.Stop != "" || starting[run.Name] {
			continue
		}
		spec := version.Container(run.Name)
		if spec == nil || spec.LivenessProbe == nil || version.Hash(run.Name) != run.Hash {
			continue
		}
		wanted[run.ID] = true
		if l.probers[run.ID] != nil {
			continue
		}
		probeCtx, cancel := context.WithCancel(ctx)
		current := &prober{cancel: cancel}
		l.probers[run.ID] = current
		target := probe.Target{Runtime: l.Runtime, ID: run.ID, IP: observed.Sandbox(run.Sandbox).IP}
		l.tasks.Go(func() {
			if target.AwaitFailure(probeCtx, spec, time.Since(run.StartedAt), l.events.Container(run.Name)) {
				current.failed.Store(true)
				l.wake()
			}
		})
	}
	for id, current := range l.probers {
		if !wanted[id] {
			current.cancel()
			delete(l.probers, id)
		}
	}
}

// collect returns the containers whose probe has reached its failure threshold.
func (l *liveness) collect() []container.ID {
	var ids []container.ID
	for id, current := range l.probers {
		if current.failed.Load() {
			ids = append(ids, id)
		}
	}
	return ids
}
