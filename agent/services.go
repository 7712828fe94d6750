package agent

import (
	"podagent/agent/internal/catalog"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/services"
)

// Service is the state of a Service: its address, its ports and their endpoints.
type Service = services.Status

// Services returns them all, sorted.
func (a *Agent) Services() []Service { return a.services.Statuses() }

// settleServices gives each Service its ports and gateway in the catalog. It needs a.mu.
func (a *Agent) settleServices() []services.Service {
	var declared []services.Service
	for _, object := range a.catalog.Services() {
		peering, unpublished := a.catalog.Peering(object)
		declared = append(declared, services.Service{Object: object, Peering: peering, Unpublished: unpublished})
	}
	return declared
}

// world is what the Services depend on. It takes no lock that a write holds.
func (a *Agent) world() services.World {
	declared := *a.declaredServices.Load()
	_, outage := a.monitor.host()
	world := services.World{Blind: outage != nil}
	if len(declared) == 0 {
		return world
	}
	a.fleet.each(func(m *member) {
		looked := m.Looked()
		report := m.Report()
		world.Blind = world.Blind || (!looked && report.Unsettled.Reason != reasonHeld)
		sandbox := report.Observed.LiveSandbox()
		if sandbox.ID == "" || podspec.IsGateway(report.Name) {
			return
		}
		backend := services.Backend{UID: report.UID, Object: report.Object, Sandbox: sandbox, Ready: report.Ready, Leaving: report.Object.DeletionTimestamp != nil}
		if report.Applied != nil {
			backend.Object = report.Applied.Pod
		}
		world.Pods = append(world.Pods, backend)
	})
	for _, service := range declared {
		world.Services = append(world.Services, a.withGateway(service))
	}
	return world
}

func (a *Agent) withGateway(service services.Service) services.Service {
	report := a.fleet.report(catalog.PodKey(service.Object.Namespace, podspec.GatewayName(service.Object.Name)))
	if report != nil && report.Object.DeletionTimestamp == nil {
		service.Gateway, service.Reason, service.Message = report.Observed.LiveSandbox(), report.Unsettled.Reason, report.Unsettled.Message
	}
	return service
}
