package server

import (
	"net/http"
	"runtime"
	"sync"
	"weak"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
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
	body, err := a.podInfos.encode(pod)
	if err == nil {
		c.reply.send(http.StatusOK, jsonText, body)
	}
	return err
}

// podInfos keeps each reply for as long as the agent keeps the object that it
// words. A pod gets a new object with every change of its status.
type podInfos struct {
	// bodies maps a weak.Pointer[corev1.Pod] to bytes.
	bodies sync.Map
}

func (p *podInfos) encode(pod *agent.Pod) ([]byte, error) {
	key := weak.Make(pod.Object)
	kept, _ := p.bodies.Load(key)
	if body, found := kept.([]byte); found {
		return body, nil
	}
	body, err := encodeJSON(describeContainers(pod))
	if err != nil {
		return nil, err
	}
	p.bodies.Store(key, body)
	runtime.AddCleanup(pod.Object, p.forget, key)
	return body, nil
}

func (p *podInfos) forget(key weak.Pointer[corev1.Pod]) { p.bodies.Delete(key) }

func describeContainers(pod *agent.Pod) map[string]*podview.ContainerInfo {
	status := &pod.Object.Status
	info := podview.Info(status)
	if info[container.SandboxName] == nil {
		info[container.SandboxName] = podview.Describe(&pod.Sandbox)
	}
	info[container.SandboxName].PodIP = status.PodIP
	return info
}
