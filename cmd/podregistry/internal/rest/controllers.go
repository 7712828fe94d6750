package rest

import (
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/httpapi/podview"
	"podagent/manifests"
	"podagent/registry"
)

type controller = corev1.ReplicationController

var controllers = collection[*controller]{
	kind: manifests.KindReplicationController,
	list: (*registry.Registry).ListControllers,
	get:  (*registry.Registry).GetController,
	create: func(c *call, o manifests.Object) (*controller, error) {
		return c.registry.CreateController(c.ctx, o.ReplicationController)
	},
	update: func(c *call, o manifests.Object) (*controller, error) {
		return c.registry.UpdateController(c.ctx, o.ReplicationController)
	},
	declared: func(rc *controller) manifests.Object { return manifests.Object{ReplicationController: rc} },
	show:     showControllers,
}

type earlyController struct {
	manifests.EarlyController
	CurrentState replicaCounts `json:"currentState"`
	notes
}

type replicaCounts struct {
	Replicas      int32 `json:"replicas"`
	ReadyReplicas int32 `json:"readyReplicas"`
}

type v1Controller struct {
	controller
	notes
}

func showControllers(c *call, stored []*controller) ([]document, error) {
	if len(stored) == 0 {
		return nil, nil
	}
	// Any pod without a controller may count, and etcd has no index of labels.
	all, err := c.registry.ListPods(c.ctx, registry.Query{})
	if err != nil {
		return nil, err
	}
	machines, err := c.machinesOf(all)
	if err != nil {
		return nil, err
	}
	items := make([]document, len(stored))
	for i, rc := range stored {
		shown, counts := *rc, countReplicas(rc, all, machines)
		if c.redacts() {
			shown = redactController(rc)
		}
		if c.v1 {
			shown.TypeMeta = v1Kind(manifests.KindReplicationController)
			shown.Status = corev1.ReplicationControllerStatus{Replicas: counts.Replicas, ReadyReplicas: counts.ReadyReplicas}
			items[i] = &v1Controller{controller: shown}
		} else {
			items[i] = &earlyController{EarlyController: manifests.ControllerToEarly(&shown), CurrentState: counts}
		}
	}
	return items, nil
}

func countReplicas(rc *controller, all []registry.Pod, machines map[string]registry.Machine) (counts replicaCounts) {
	for _, pod := range all {
		if !pod.ReplicaOf(rc) {
			continue
		}
		counts.Replicas++
		if status := statusOf(pod, machines, false); podview.IsReady(&status) {
			counts.ReadyReplicas++
		}
	}
	return counts
}

func redactController(rc *controller) controller {
	template := rc.Spec.Template
	return controller{ObjectMeta: redactMeta(&rc.ObjectMeta), Spec: corev1.ReplicationControllerSpec{
		Replicas: rc.Spec.Replicas, Selector: rc.Spec.Selector,
		Template: &corev1.PodTemplateSpec{ObjectMeta: redactMeta(&template.ObjectMeta), Spec: podview.Redact(&corev1.Pod{Spec: template.Spec}).Spec},
	}}
}

func deleteController(c *call) error {
	cascade := true
	if c.query.Has(cascadeParameter) {
		var err error
		if cascade, err = strconv.ParseBool(c.query.Get(cascadeParameter)); err != nil {
			return c.badParameter(cascadeParameter, "true or false")
		}
	}
	fate := "its pods are kept"
	if cascade {
		fate = "the pods that it made will follow"
	}
	return c.sendDeleted(c.registry.DeleteController(c.ctx, c.id, !cascade), fmt.Sprintf("controller %q is deleted, and %s", c.id, fate))
}
