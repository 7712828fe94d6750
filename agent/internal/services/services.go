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
	// Blind is set while some pod's status cannot be trusted, as when the agent
	// has just started or the runtime is away. What is programmed must then stay.
	Blind bool
}

// Service is a declared Service with the sandbox that carries its traffic.
type Service struct {
	// Object is defaulted, and has its node ports filled in.
	Object *corev1.Service
	// Peering is set for a Service of the registry, and Unpublished holds the host ports that it leaves to others.
	Peering     source.Peering
	Unpublished []corev1.ContainerPort
	// Gateway is zero unless that sandbox runs. One that is headless has none.
	Gateway container.SandboxStatus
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
}
