// Package endpoints joins the declared Services with the status of the pods, for
// package services to carry out, and tells which changes that needs to hear of.
package endpoints

import (
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/controllers/workloads"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/pod/pool"
	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/pod/worker"
	"podagent/agent/internal/services"
	"podagent/agent/internal/store"
	"podagent/manifests"
)

// Tracker is safe for concurrent use.
type Tracker struct {
	Pods     *pool.Pool
	Services *services.Manager
	// Host's error says why the pods cannot be seen.
	Host func() (status.Host, error)

	// selecting holds the Services of the last World. It is nil while any change may matter: as
	// a World is being made, while that is stale, and while a Service follows an edit.
	selecting atomic.Pointer[[]*corev1.Service]
}

// World is what the Services depend on now.
func (t *Tracker) World() services.World {
	t.selecting.Store(nil)
	_, outage := t.Host()
	world, gateways, now := services.World{Stale: outage != nil}, map[store.Key]*status.Report{}, t.Pods.Snapshot()
	// Each container's start asks for a World, so one with no Service must be cheap.
	if now.HasKind(manifests.KindService) {
		now = t.Pods.Each(func(w *worker.Worker) { addPod(&world, gateways, w) })
	}
	declared, edited, listed := []*corev1.Service(nil), false, listedAddresses(now)
	for e := range now.OfKind(manifests.KindService) {
		service := withGateway(e, gateways[store.GatewayKey(e.Key())])
		service.Listed = listed[e.Key()]
		if earlier := t.Services.Earlier(service.Object); earlier != nil {
			edited = true
			addSuccessors(&service, earlier, now)
		}
		world.Services, declared = append(world.Services, service), append(declared, service.Object)
	}
	if !world.Stale && !edited {
		t.selecting.Store(&declared)
	}
	return world
}

// StoreChanged wakes the Services if changes concern them.
func (t *Tracker) StoreChanged(now *store.Snapshot, changes store.Changes) {
	for change := range changes.In(now) {
		if kind := change.Key.Kind; kind == manifests.KindService || kind == kindEndpoints || kind == kindEndpointSlice || t.selecting.Load() == nil {
			t.Services.Wake()
			return
		}
	}
}

// PodReported wakes the Services if the pod is or was one of theirs.
func (t *Tracker) PodReported(before, after *status.Report) {
	if t.concerns(before, after) {
		t.Services.Wake()
	}
}

func (t *Tracker) concerns(before, after *status.Report) bool {
	selecting := t.selecting.Load()
	// A sandbox with a new address may have been given a Service's.
	return selecting == nil || podspec.IsGateway(after.Name) || slices.ContainsFunc(*selecting, func(service *corev1.Service) bool {
		return selects(service, before.InForce()) || selects(service, after.InForce()) || before.Observed.LiveSandbox().IP != after.Observed.LiveSandbox().IP
	})
}

func selects(service *corev1.Service, pod *corev1.Pod) bool {
	_, selected := services.Targets(service, pod)
	return selected
}

func addPod(world *services.World, gateways map[store.Key]*status.Report, w *worker.Worker) {
	synced := w.HasSynced()
	report := w.Report()
	world.Stale = world.Stale || !synced && report.Observation != status.Held
	switch sandbox, leaving := report.Observed.LiveSandbox(), report.Object.DeletionTimestamp != nil; {
	case podspec.IsGateway(report.Name):
		if !leaving {
			gateways[store.KeyOf(report.PodIdentity)] = report
		}
	case sandbox.ID != "":
		world.Pods = append(world.Pods, services.Backend{UID: report.UID, Object: report.InForce(), Sandbox: sandbox, Ready: report.Ready, Leaving: leaving, OnTrial: report.OnTrial})
	case report.Unknown():
		world.UnknownPods = append(world.UnknownPods, report.InForce())
	}
}

func withGateway(e store.Entry, gateway *status.Report) services.Service {
	service := services.Service{Object: e.Controller.Service, Peering: e.Peering}
	for _, port := range e.Controller.Yielded {
		service.Unpublished = append(service.Unpublished, port.ContainerPort)
	}
	if gateway != nil {
		service.Gateway, service.Reason, service.Message = gateway.Observed.LiveSandbox(), string(gateway.Problem.Reason), gateway.Problem.Message
		if !gateway.UpToDate && gateway.Applied != nil {
			service.Published = podspec.ServicePorts(gateway.Applied.Pod)
		}
	}
	return service
}

// addSuccessors says, of a Service that has been edited, which bare pods and templates are declared for it.
func addSuccessors(service *services.Service, earlier []*corev1.Service, now *store.Snapshot) {
	for e := range now.All() {
		pod := store.PodOf(e.Object)
		if pod == nil || e.Owned() {
			continue
		}
		if workload := e.Controller.Workload; selects(service.Object, pod) {
			service.Successors = append(service.Successors, pod)
			service.RollingOut = service.RollingOut || workload.Phase != "" && workload.BatchStatus == nil && workload.Phase != workloads.Available
		}
		if e.Admission.Freshness != store.Current && slices.ContainsFunc(earlier, func(was *corev1.Service) bool { return selects(was, pod) }) {
			service.EditWithheld = true
		}
	}
}
