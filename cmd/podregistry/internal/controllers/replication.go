package controllers

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podagent/registry"
)

const (
	// maxBurst bounds a controller's creates, and its removals, in one pass.
	maxBurst = 64
	// maxWaiting pending pods hold a controller back, so that a slip in replicas cannot fill etcd.
	maxWaiting = 500
)

// adjustment brings one controller nearer to its replicas.
type adjustment struct {
	controller *corev1.ReplicationController
	create     int
	remove     []registry.Pod
	// ended pods keep their places until they are removed, so that pacing the removal paces the replacement.
	ended []registry.Pod
}

// replicate returns the adjustments that do something, and the pods of controllers that are gone.
func replicate(v view) (adjustments []adjustment, orphans []registry.Pod) {
	bare, owned := labelIndex{}, map[string][]registry.Pod{}
	for _, pod := range v.Pods {
		switch controller := v.Controllers[pod.Controller]; {
		case pod.Controller == "":
			if len(v.Controllers) > 0 && !finished(pod) {
				bare.add(pod)
			}
		case controller == nil:
			orphans = append(orphans, pod)
		case pod.ReplicaOf(controller):
			owned[pod.Controller] = append(owned[pod.Controller], pod)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(v.Controllers)) {
		controller := v.Controllers[id]
		a := adjust(v, controller, append(bare.find(controller.Namespace, controller.Spec.Selector), owned[id]...))
		if a.create+len(a.remove)+len(a.ended) > 0 {
			adjustments = append(adjustments, a)
		}
	}
	slices.SortFunc(orphans, oldestFirst)
	return adjustments, orphans
}

// adjust takes the pods that the controller selects, its own and nobody's.
func adjust(v view, controller *corev1.ReplicationController, pods []registry.Pod) adjustment {
	a := adjustment{controller: controller}
	want := int(ptr.Deref(controller.Spec.Replicas, 1))
	// A replacement on a silent machine would be no better than what it replaces.
	movable := controller.Spec.Template == nil || !v.silent(controller.Spec.Template.Spec.NodeName)
	var counted, lost []registry.Pod
	waiting, serving := 0, 0
	for _, pod := range pods {
		switch {
		case finished(pod):
			a.ended = append(a.ended, pod)
		case movable && v.lost[machineOf(pod)]:
			lost = append(lost, pod)
		default:
			counted = append(counted, pod)
			if machineOf(pod) == "" {
				waiting++
			} else if ready(pod) {
				serving++
			}
		}
	}
	a.create = max(0, min(want-len(counted)-len(a.ended), maxBurst, maxWaiting-waiting))
	// A lost pod may still be running, so it stays until a ready one has taken its place.
	lost = slices.DeleteFunc(lost, func(pod registry.Pod) bool { return pod.Controller == "" })
	a.remove = append(leastWanted(v, lost, serving+len(lost)-want), leastWanted(v, counted, len(counted)-want)...)
	a.remove = a.remove[:min(len(a.remove), maxBurst)]
	slices.SortFunc(a.ended, oldestFirst)
	a.ended = a.ended[:min(len(a.ended), maxBurst)]
	return a
}

// leastWanted picks up to count pods, and never a bare one.
func leastWanted(v view, pods []registry.Pod, count int) []registry.Pod {
	if count <= 0 {
		return nil
	}
	// A pod's crowd is how many on its machine would outlast it, so that removals take turns among machines.
	slices.SortFunc(pods, func(a, b registry.Pod) int {
		return cmp.Or(trueFirst(a.Controller == "", b.Controller == ""), trueFirst(ready(a), ready(b)), oldestFirst(a, b))
	})
	crowd, onMachine := map[*corev1.Pod]int{}, map[string]int{}
	var own []registry.Pod
	for _, pod := range pods {
		crowd[pod.Object] = onMachine[machineOf(pod)]
		onMachine[machineOf(pod)]++
		if pod.Controller != "" {
			own = append(own, pod)
		}
	}
	slices.SortFunc(own, func(a, b registry.Pod) int {
		return cmp.Or(
			trueFirst(machineOf(a) == "", machineOf(b) == ""),
			trueFirst(v.silent(machineOf(a)), v.silent(machineOf(b))),
			trueFirst(!ready(a), !ready(b)),
			cmp.Compare(crowd[b.Object], crowd[a.Object]),
			oldestFirst(b, a),
		)
	})
	return own[:min(count, len(own))]
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
