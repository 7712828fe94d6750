package server

import "podagent/agent"

func (a *api) listWorkloads(c *call) error {
	return sendList(c, a.agent.Workloads(), func(workload *agent.Workload) { workload.Pods = orEmpty(workload.Pods) })
}

func (a *api) listServices(c *call) error {
	return sendList(c, a.agent.Services(), func(*agent.Service) {})
}
