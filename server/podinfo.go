package server

import (
	"net/http"

	"podagent/agent/container"
	"podagent/internal/podview"
)

func (a *api) podInfo(c *call) error {
	name := c.query.text("podID")
	if name == "" {
		return statusErrorf(http.StatusBadRequest, "podID is missing: call /podInfo?podID=NAME")
	}
	pod, err := a.findPod(c, podRef{name: name, uid: c.query.text("UUID")})
	if err != nil {
		return err
	}
	status := &pod.Object.Status
	info := podview.Info(status)
	if info[container.SandboxName] == nil {
		info[container.SandboxName] = podview.Describe(&pod.Sandbox)
	}
	info[container.SandboxName].PodIP = status.PodIP
	return c.reply.sendJSON(http.StatusOK, info)
}
