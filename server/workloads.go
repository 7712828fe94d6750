package server

import "podagent/agent"

func (a *api) listWorkloads(c *call) error {
	return sendList(c, mapList(a.agent.Workloads(), func(workload agent.Workload) agent.Workload {
		workload.Pods = orEmpty(workload.Pods)
		return workload
	}))
}

func (a *api) listServices(c *call) error { return sendList(c, a.agent.Services()) }
