package rest

import (
	"context"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/internal/common/backoff"
	"podagent/internal/httpapi/podview"
	"podagent/manifests"
	"podagent/registry"
)

// How long a POST waits for the scheduler.
const (
	defaultWait = time.Second
	maxWait     = time.Minute
)

var pods = collection[registry.Pod]{
	kind:     manifests.KindPod,
	list:     (*registry.Registry).ListPods,
	get:      (*registry.Registry).GetPod,
	create:   func(c *call, o manifests.Object) (registry.Pod, error) { return c.registry.CreatePod(c.ctx, o.Pod) },
	update:   func(c *call, o manifests.Object) (registry.Pod, error) { return c.registry.UpdatePod(c.ctx, o.Pod) },
	declared: func(pod registry.Pod) manifests.Object { return manifests.Object{Pod: pod.Object} },
	show:     showPods,
}

type earlyPod struct {
	manifests.EarlyPod
	CurrentState podState `json:"currentState"`
	notes
}

type v1Pod struct {
	corev1.Pod
	notes
}

func showPods(c *call, stored []registry.Pod) ([]document, error) {
	machines, err := c.machinesOf(stored)
	if err != nil {
		return nil, err
	}
	items := make([]document, len(stored))
	for i, pod := range stored {
		shown := *pod.Object
		if c.redacts() {
			shown = podview.Redact(pod.Object)
			shown.ObjectMeta = redactMeta(&pod.Object.ObjectMeta)
		}
		shown.TypeMeta, shown.Status = v1Kind(manifests.KindPod), statusOf(pod, machines, c.redacts())
		if c.v1 {
			items[i] = &v1Pod{Pod: shown}
		} else {
			items[i] = &earlyPod{EarlyPod: manifests.PodToEarly(&shown), CurrentState: stateOf(&shown)}
		}
	}
	return items, nil
}

func v1Kind(kind manifests.Kind) metav1.TypeMeta {
	return metav1.TypeMeta{Kind: string(kind), APIVersion: kind.APIVersion()}
}

// redactMeta keeps the labels, since a query would give them away.
func redactMeta(meta *metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: meta.Name, Namespace: meta.Namespace, UID: meta.UID, Labels: meta.Labels,
		ResourceVersion: meta.ResourceVersion, CreationTimestamp: meta.CreationTimestamp,
	}
}

func createPods(c *call) error {
	wait := defaultWait
	if c.query.Has(waitParameter) {
		var err error
		if wait, err = time.ParseDuration(c.query.Get(waitParameter)); err != nil || wait < 0 || wait > maxWait {
			return c.badParameter(waitParameter, "0, or a time of up to 1m with its unit, such as 5s")
		}
	}
	created, err := pods.createAll(c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx, wait)
	defer cancel()
	for i, pod := range created {
		created[i] = awaitScheduler(ctx, c.registry, pod)
	}
	return pods.sendWritten(c, http.StatusCreated, created)
}

// awaitScheduler returns the pod once it has a machine or a reason why not, or as last seen.
func awaitScheduler(ctx context.Context, store *registry.Registry, pod registry.Pod) registry.Pod {
	const step, longest = 2 * time.Millisecond, 100 * time.Millisecond
	for delay := time.Duration(0); pod.Object.Spec.NodeName == "" && pod.Unplaced == ""; delay = min(2*delay+step, longest) {
		if !backoff.Sleep(ctx, delay) {
			break
		}
		latest, err := store.GetPod(ctx, pod.Object.Name)
		if err != nil || latest.Object.UID != pod.Object.UID {
			// The create has succeeded, whatever came after it.
			break
		}
		pod = latest
	}
	return pod
}

func deletePod(c *call) error {
	return c.sendDeleted(c.registry.DeletePod(c.ctx, c.id, ""), fmt.Sprintf("pod %q is deleted", c.id))
}
