package server

import (
	"net/http"

	"podagent/agent/container"
	"podagent/internal/httpapi/podview"
	"podagent/internal/httpapi/serving"
)

func (a *api) podInfo(c *call) error {
	name := c.query.Get("podID")
	if name == "" {
		return serving.Errorf(http.StatusBadRequest, "podID is missing: call /podInfo?podID=NAME")
	}
	pod, err := a.findPod(c, podRef{name: name, uid: c.query.Get("UUID")})
	if err != nil {
		return err
	}
	status := &pod.Object.Status
	info := podview.Info(status)
	if info[container.SandboxName] == nil {
		info[container.SandboxName] = podview.Describe(&pod.Sandbox)
	}
	info[container.SandboxName].PodIP = status.PodIP
	return c.reply.SendJSON(http.StatusOK, info)
}
