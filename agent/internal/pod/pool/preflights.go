package pool

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/pod/worker"
	"podagent/agent/internal/store"
)

// preflight checks one version of a workload's template.
type preflight struct {
	*worker.Preflight
	template *corev1.PodTemplateSpec
	config   *podspec.Snapshot
	// cancel is nil until it runs.
	cancel context.CancelFunc
}

func (f *preflight) checks(workload store.Entry) bool {
	return f != nil && f.template == workload.Template() && f.config == workload.Config
}

// Preflight says what a workload's template lacks, as far as it has been checked.
func (p *Pool) Preflight(workload store.Entry) status.Problem {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if current := p.preflights[workload.Key()]; current.checks(workload) {
		return current.Problem()
	}
	return worker.Unchecked
}

// syncWorkload does what a controller asks for beside its pods.
func (p *Pool) syncWorkload(key store.Key, e store.Entry) {
	if p.shared.Ports.Reserve(key, e.Controller.HostPorts) {
		p.portsFreed.Raise()
	}
	if current := p.preflights[key]; current != nil && (!e.Controller.Preflight || !current.checks(e)) {
		if delete(p.preflights, key); current.cancel != nil {
			current.cancel()
		}
	}
	if e.Controller.Preflight && p.preflights[key] == nil {
		replaces := func() types.UID { return p.livePodOf(key) }
		check := worker.NewPreflight(&p.shared, key, store.PodOf(e.Object), e.Config, replaces, p.shared.Events.Object(key))
		p.preflights[key] = &preflight{Preflight: check, template: e.Template(), config: e.Config}
		p.startable.Raise()
	}
}

func (p *Pool) startPreflights(ctx context.Context, tasks *sync.WaitGroup) {
	for _, next := range p.preflights {
		if next.cancel == nil {
			ctx, cancel := context.WithCancel(ctx)
			next.cancel = cancel
			tasks.Go(func() { next.Run(ctx) })
		}
	}
}

// livePodOf returns a pod of owner that has a sandbox. A workload with host ports has only one.
func (p *Pool) livePodOf(owner store.Key) (uid types.UID) {
	p.Each(func(w *worker.Worker) {
		if report := w.Report(); report.Owner == owner && report.Observed.LiveSandbox().ID != "" {
			uid = report.UID
		}
	})
	return uid
}
