package agent

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/catalog"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/status"
	"podagent/agent/internal/worker"
	"podagent/agent/internal/workloads"
	"podagent/manifests"
)

// Workload is the state of a Deployment, a Job or their kin, or of a bare pod
// that asks for rollback.
type Workload struct {
	Kind      manifests.Kind `json:"kind"`
	Namespace string         `json:"namespace"`
	Name      string         `json:"name"`
	workloads.Status
	// Pods lists its pods as namespace/name.
	Pods []string `json:"pods"`
}

// Workloads returns them all, sorted.
func (a *Agent) Workloads() []Workload {
	a.mu.Lock()
	defer a.mu.Unlock()
	var all []Workload
	for _, w := range a.catalog.Workloads() {
		all = append(all, Workload{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name, Status: w.Status, Pods: names(w.Pods)})
	}
	return all
}

// steer lets the controllers take a step, and reports whether the workers must
// be told. It needs a.mu.
func (a *Agent) steer() bool {
	steering := a.catalog.Steer(a.observer, time.Now())
	for key, happened := range steering.Events {
		for _, event := range happened {
			record := a.events.Object(key).Normalf
			if event.Warning {
				record = a.events.Object(key).Warningf
			}
			record(event.Reason, "%s", event.Message)
		}
	}
	a.observer.keepPreflights(steering.Preflights)
	if !a.review.Equal(steering.Review) {
		a.review = steering.Review
		a.dueMoved.raise()
	}
	// A workload's counts follow the report that woke the watchers.
	a.fleet.changed.raise()
	if steering.Changed {
		// A controller also answers to its own step.
		a.fleet.reported.raise()
	}
	return steering.Changed || steering.Reworded
}

// observer shows the controllers the fleet. It is used under Agent.mu.
type observer struct {
	fleet      *fleet
	preflights map[catalog.Key]preflight
	// unsaved is set while the catalog cannot be stored. No pod is forgotten
	// then, so one that stopped first would get no successor.
	unsaved status.Trouble
	// ctx is nil unless the agent runs.
	ctx   context.Context
	tasks *sync.WaitGroup
}

type preflight struct {
	*worker.Preflight
	template catalog.Template
	cancel   context.CancelFunc
}

func (o *observer) Preflight(owner catalog.Key, template catalog.Template) status.Trouble {
	if o.unsaved.Failing {
		return o.unsaved
	}
	if current, begun := o.preflights[owner]; begun && current.template == template {
		return current.Trouble()
	}
	return worker.Unchecked
}

func (o *observer) keepPreflights(wanted map[catalog.Key]catalog.Template) {
	for owner, current := range o.preflights {
		if wanted[owner] != current.template {
			current.cancel()
			delete(o.preflights, owner)
		}
	}
	for owner, template := range wanted {
		if _, begun := o.preflights[owner]; begun || o.ctx == nil {
			continue
		}
		replaces := func() types.UID { return o.fleet.livePodOf(owner) }
		pod := podspec.FromTemplate(owner.Namespace, owner.Name, template.Spec)
		begun := worker.NewPreflight(&o.fleet.shared, pod, template.Config, replaces, o.fleet.shared.Events.Object(owner))
		ctx, cancel := context.WithCancel(o.ctx)
		o.preflights[owner] = preflight{begun, template, cancel}
		o.tasks.Go(func() { begun.Run(ctx) })
	}
}

func (o *observer) Replica(pod podspec.Declaration, leaving bool) workloads.Replica {
	replica := workloads.Replica{Pod: workloads.Pod{Object: pod.Pod, Config: pod.Config}, UID: string(pod.UID), Created: pod.Created, Leaving: leaving}
	if pod.Images != nil {
		replica.Images = *pod.Images
	}
	if pod.Pod == nil {
		replica.Object = &corev1.Pod{}
		replica.Object.Namespace, replica.Object.Name = pod.Namespace, pod.Name
	}
	report := o.fleet.reportOf(pod.UID, leaving)
	if replica.Unknown = report == nil || report.Unseen; report == nil {
		return replica
	}
	replica.Phase, replica.Trouble = report.Object.Status.Phase, report.Unsettled
	replica.InForce = report.UpToDate && report.Applied != nil && report.Applied.Pod == pod.Pod && report.Applied.Config == pod.Config
	for _, condition := range report.Object.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			replica.ReadySince = condition.LastTransitionTime.Time
		}
	}
	replica.RanImages = map[string]string{}
	for _, run := range report.Observed.Runs {
		if _, newer := replica.RanImages[run.Name]; newer {
			continue
		}
		replica.RanImages[run.Name], replica.Restarts = run.ImageID, replica.Restarts+run.Attempt
		if final := replica.Phase == corev1.PodSucceeded || replica.Phase == corev1.PodFailed; final && run.FinishedAt.After(replica.FinishedAt) {
			replica.FinishedAt = run.FinishedAt
		}
	}
	return replica
}
