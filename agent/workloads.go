package agent

import (
	"podagent/agent/internal/controllers/workloads"
	"podagent/agent/internal/reason"
	"podagent/agent/internal/store"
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
	var all []Workload
	now := a.pods.Snapshot()
	for e := range now.All() {
		shown, pods := Workload{Kind: e.Kind, Namespace: e.Namespace, Name: e.Name, Status: e.Controller.Workload}, []store.Entry{e}
		if shown.Phase == "" {
			continue
		}
		if e.Pod == nil {
			pods = now.PodsOf(e.Key())
		}
		for _, pod := range pods {
			shown.Pods = append(shown.Pods, pod.Key().String())
		}
		if why := e.Admission.Refusal; why != "" && shown.Reason == "" {
			shown.Reason, shown.Message = string(reason.ManifestUnusable), "the last good version goes on: "+why
		}
		all = append(all, shown)
	}
	return all
}
