package controllers

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/httpapi/podview"
	"podagent/registry"
)

// view is all that a decision depends on.
type view struct {
	registry.State
	// listed is Config.Machines, sorted.
	listed []string
	// lost has the machines whose pods no longer count as replicas.
	lost map[string]bool
	// settling is set while a missing lease may be the doing of an outage of etcd.
	settling bool
	refused  refusals
}

// silent is false for a machine that never reported: its agent may hold no lease at all.
func (v view) silent(name string) bool {
	machine, reported := v.Machines[name]
	return reported && !machine.Alive
}

func machineOf(pod registry.Pod) string { return pod.Object.Spec.NodeName }

func finished(pod registry.Pod) bool {
	return pod.Report != nil && (pod.Report.Status.Phase == corev1.PodSucceeded || pod.Report.Status.Phase == corev1.PodFailed)
}

func ready(pod registry.Pod) bool {
	return pod.Report != nil && !pod.Report.Leaving && podview.IsReady(&pod.Report.Status)
}

func oldestFirst(a, b registry.Pod) int {
	return cmp.Or(a.Object.CreationTimestamp.Compare(b.Object.CreationTimestamp.Time), cmp.Compare(a.Object.Name, b.Object.Name))
}

type label struct{ namespace, key, value string }

// labelIndex spares each selector a visit to every pod.
type labelIndex map[label][]registry.Pod

func (index labelIndex) add(pod registry.Pod) {
	for key, value := range pod.Object.Labels {
		at := label{pod.Object.Namespace, key, value}
		index[at] = append(index[at], pod)
	}
}

// find returns nothing for an empty selector.
func (index labelIndex) find(namespace string, selector map[string]string) []registry.Pod {
	var fewest []registry.Pod
	for key, value := range selector {
		pods := index[label{namespace, key, value}]
		if len(pods) == 0 {
			return nil
		}
		if fewest == nil || len(pods) < len(fewest) {
			fewest = pods
		}
	}
	return slices.DeleteFunc(slices.Clone(fewest), func(pod registry.Pod) bool { return !pod.SelectedBy(namespace, selector) })
}
