// Package services gives each Service an address and names, and has the kernel
// spread its traffic over its ready pods.
package services

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/source"
)

// World is everything that Services depend on, at one moment.
type World struct {
	Services []Service
	Pods     []Backend
	// UnknownPods holds the pods that the runtime has failed to show, which may be serving.
	UnknownPods []*corev1.Pod
	// Stale is set while some pod's status cannot be trusted, as when the agent
	// has just started or the runtime is away. What is programmed must then stay.
	Stale bool
}

// Service is a declared Service with the sandbox that carries its traffic.
type Service struct {
	// Object is defaulted, and has its node ports filled in.
	Object *corev1.Service
	// Peering is set for a Service of the registry, and Unpublished holds the host ports that it leaves to others.
	Peering     source.Peering
	Unpublished []corev1.ContainerPort
	// Listed holds what Endpoints and EndpointSlices declare for it.
	Listed []Listed
	// Gateway is zero unless that sandbox runs. One that is headless has none.
	Gateway container.SandboxStatus
	// Published holds the ports of the version that the gateway is still for, while an edit of them waits.
	Published []corev1.ServicePort
	// Successors holds the declared pods and templates that it selects, and RollingOut
	// says that a template is not rolled out yet. Both are needed only while it has an Earlier.
	Successors []*corev1.Pod
	RollingOut bool
	// EditWithheld says that the manifest of the earlier selector's pods is not in force, and may hold their successors.
	EditWithheld bool
	// Reason and Message say what keeps the gateway from being as declared.
	Reason, Message string
}

// Backend is a pod with a running sandbox.
type Backend struct {
	UID types.UID
	// Object has the labels and ports of the version in force.
	Object *corev1.Pod
	// Sandbox has the machine's address as its IP on the host's network.
	Sandbox container.SandboxStatus
	Ready   bool
	// Leaving is set once it is being removed.
	Leaving bool
	// OnTrial is set while it may yet go back to its earlier labels and ports.
	OnTrial bool
}
