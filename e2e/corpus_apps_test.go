//go:build e2e

package e2e

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/internal/testkit"
)

// sampleWorkload is a workload with the template inside it.
type sampleWorkload struct {
	metav1.Object
	template *corev1.PodTemplateSpec
}

// readWorkload reports whether the item is of a workload's kind.
func (s *sample) readWorkload(kind, item string) bool {
	var found sampleWorkload
	switch kind {
	case "Deployment":
		w := decode[*appsv1.Deployment](s.n, item)
		found = sampleWorkload{w, &w.Spec.Template}
	case "DaemonSet":
		w := decode[*appsv1.DaemonSet](s.n, item)
		found = sampleWorkload{w, &w.Spec.Template}
	case "StatefulSet":
		w := decode[*appsv1.StatefulSet](s.n, item)
		found = sampleWorkload{w, &w.Spec.Template}
	case "Job":
		w := decode[*batchv1.Job](s.n, item)
		found = sampleWorkload{w, &w.Spec.Template}
	case "CronJob":
		w := decode[*batchv1.CronJob](s.n, item)
		found = sampleWorkload{w, &w.Spec.JobTemplate.Spec.Template}
	default:
		return false
	}
	s.workloads = append(s.workloads, found)
	return true
}

func (s *sample) disarmService(service *corev1.Service) {
	service.Namespace = s.namespace
	service.Annotations = map[string]string{"podagent/host-ip": loopback}
	service.Spec.ExternalIPs, service.Spec.LoadBalancerIP = nil, ""
	for i := range service.Spec.Ports {
		switch port := &service.Spec.Ports[i]; service.Spec.Type {
		case corev1.ServiceTypeLoadBalancer:
			port.Port, port.NodePort = int32(testkit.FreePort(s.n.TB)), 0
		case corev1.ServiceTypeNodePort:
			port.NodePort = int32(testkit.FreeNodePort(s.n.TB))
		}
	}
}

// expectAppsRunning checks the sample's workloads and Services. The pod of a Job sleeps, like any other.
func (s *sample) expectAppsRunning() {
	n := s.n
	n.Helper()
	for _, workload := range s.workloads {
		name := s.namespace + "/" + workload.GetName()
		if _, scheduled := workload.Object.(*batchv1.CronJob); scheduled {
			n.awaitWorkloadPhase(name, "Scheduled")
			continue
		}
		for _, pod := range n.awaitWorkload(name, "has its pods", func(w workloadStatus) bool { return w.Replicas > 0 && len(w.Pods) == w.Replicas }).podNames() {
			s.expectRunning(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: pod}, Spec: workload.template.Spec})
		}
	}
	for _, service := range s.services {
		name := s.namespace + "/" + service.Name
		n.awaitService(name, "has endpoints", func(s serviceStatus) bool { return s.Reason == "" && len(s.Ports) > 0 && len(s.Ports[0].Endpoints) > 0 })
	}
}
