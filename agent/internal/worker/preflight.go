package worker

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/events"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/ports"
	"podagent/agent/internal/status"
	"podagent/internal/backoff"
)

// Unchecked is what a preflight says until it has looked.
var Unchecked = status.Trouble{Reason: "Updating", Message: "the new version is not checked yet"}

// Preflight prepares a pod as an edit is prepared, and starts nothing. It is
// for a pod that cannot start until the one it replaces has stopped.
type Preflight struct {
	shared   *Shared
	declared podspec.Declaration
	replaces func() types.UID
	events   events.Subject
	trouble  atomic.Pointer[status.Trouble]
}

// NewPreflight returns a preflight of spec, which may take the host ports of
// the pod that it replaces. Which pod that is may change while it waits.
func NewPreflight(shared *Shared, spec *corev1.Pod, config *podspec.Snapshot, replaces func() types.UID, subject events.Subject) *Preflight {
	// A template may mount claims that it does not list, and those cannot be missing.
	spec = spec.DeepCopy()
	for _, member := range podspec.Members(spec) {
		member.VolumeMounts = slices.DeleteFunc(member.VolumeMounts, func(mount corev1.VolumeMount) bool {
			return !slices.ContainsFunc(spec.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
		})
	}
	declared := podspec.Declaration{PodIdentity: container.PodIdentity{UID: "preflight", Namespace: spec.Namespace, Name: spec.Name}, Pod: spec, Config: config}
	p := &Preflight{shared: shared, declared: declared, replaces: replaces, events: subject}
	p.trouble.Store(&Unchecked)
	return p
}

// Trouble is zero once nothing is lacking.
func (p *Preflight) Trouble() status.Trouble { return *p.trouble.Load() }

// Run returns once nothing is lacking, or ctx ends.
func (p *Preflight) Run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	news := make(chan struct{}, 1)
	v := newVersions(newPod(p.shared, p.declared.UID, p.events, func() { raise(news) }), nil)
	defer v.tasks.Wait()
	defer cancel()
	v.retarget(p.declared, plan.Observed{})
	for {
		v.fetchImages(ctx)
		trouble := p.check(ctx, &v)
		if before := p.trouble.Swap(&trouble); *before != trouble {
			p.shared.Reported()
		}
		if trouble.Reason == "" {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-news:
		case <-backoff.Alarm(time.Now().Add(recheck)):
		}
	}
}

func (p *Preflight) check(ctx context.Context, v *versions) status.Trouble {
	if v.target.Missing != nil {
		return failed(reasonConfig, v.target.Missing)
	}
	if trouble := v.lacks(ctx, p.declared.PodIdentity, container.SandboxStatus{}); trouble.Reason != "" {
		return trouble
	}
	switch err := v.Ports.Check(ctx, p.replaces(), podspec.HostPorts(v.target.Pod)); {
	case errors.Is(err, ports.ErrTaken):
		return failed(reasonPortTaken, err)
	case err != nil:
		return blind(err)
	}
	return status.Trouble{}
}
