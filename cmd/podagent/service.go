package main

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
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
		if slices.ContainsFunc(status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}) {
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
