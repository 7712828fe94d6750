package main

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/internal/httpapi/podview"
)

// service is the agent as systemd sees it.
type service struct{ *agent.Agent }

// Status implements systemd.Service.
func (s service) Status() string {
	if err := s.Healthy(); err != nil {
		return "Waiting: " + err.Error()
	}
	ready, unfinished, refused := 0, 0, 0
	for _, pod := range s.Pods() {
		status := pod.Object.Status
		if status.Phase != corev1.PodSucceeded {
			unfinished++
		}
		if podview.IsReady(&status) {
			ready++
		}
	}
	for _, manifest := range s.Manifests() {
		refused += min(len(manifest.Errors), 1)
	}
	line := fmt.Sprintf("Pods ready: %d of %d", ready, unfinished)
	if refused > 0 {
		line += fmt.Sprintf("; manifests with errors: %d", refused)
	}
	return line
}
