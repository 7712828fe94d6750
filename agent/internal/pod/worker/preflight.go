package worker

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/events"
	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/reason"
	"podagent/agent/internal/wakeup"
	"podagent/manifests"
)

// Unchecked is what a preflight says until it has looked.
var Unchecked = status.Problem{Reason: reason.Preparing.In(reason.Preflight), Message: "the new version is not checked yet"}

// Preflight prepares a pod as an edit is prepared, and starts nothing. It is
// for a pod that cannot start until the one it replaces has stopped.
type Preflight struct {
	shared   *Shared
	declared podspec.Declaration
	replaces func() types.UID
	events   events.Subject
	problem  atomic.Pointer[status.Problem]
}

// NewPreflight returns a preflight of spec, which may take the host ports of
// the pod that it replaces. Which pod that is may change while it waits.
func NewPreflight(shared *Shared, owner manifests.Key, spec *corev1.Pod, config *podspec.Snapshot, replaces func() types.UID, subject events.Subject) *Preflight {
	// A template may mount claims that it does not list, and those cannot be missing.
	spec = spec.DeepCopy()
	for _, member := range podspec.Members(spec) {
		member.VolumeMounts = slices.DeleteFunc(member.VolumeMounts, func(mount corev1.VolumeMount) bool {
			return !slices.ContainsFunc(spec.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
		})
	}
	declared := podspec.Declaration{PodIdentity: container.PodIdentity{UID: "preflight", Namespace: spec.Namespace, Name: spec.Name}, Pod: spec, Config: config, Owner: owner}
	p := &Preflight{shared: shared, declared: declared, replaces: replaces, events: subject}
	p.problem.Store(&Unchecked)
	return p
}

// Problem is zero once nothing is lacking.
func (p *Preflight) Problem() status.Problem { return *p.problem.Load() }

// Run returns once nothing is lacking, or ctx ends.
func (p *Preflight) Run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	news := wakeup.New()
	v := newVersions(newPod(p.shared, p.declared, p.events, news.Raise), nil)
	defer v.tasks.Wait()
	defer cancel()
	v.retarget(p.declared, plan.Observed{})
	for {
		v.fetchImages(ctx)
		problem := p.check(ctx, &v)
		if before := p.problem.Swap(&problem); *before != problem {
			if problem.Failing {
				p.events.Warningf(reason.UpdatePending, "the new version waits: %s", problem.Message)
			}
			p.shared.Checked(p.declared.Owner)
		}
		if problem.IsZero() {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-news:
		case <-time.After(recheck):
		}
	}
}

func (p *Preflight) check(ctx context.Context, v *versions) status.Problem {
	if v.target.Missing != nil {
		return failed(reason.CreateContainerConfigError, v.target.Missing)
	}
	if problem := v.precheck(ctx, container.SandboxStatus{}); !problem.IsZero() {
		return problem
	}
	replaced, wanted := p.replaces(), podspec.HostPorts(v.target.Pod)
	return portProblem(cmp.Or(v.Ports.CheckForSuccessor(ctx, replaced, v.owner, wanted), v.Ports.Unreserved(replaced, v.owner, wanted)))
}
