// Package registry keeps pods, replication controllers, services and their
// endpoints in etcd, where each machine's agent finds its own. Every change is
// one transaction. Objects come from manifests.Parse, defaulted and valid.
package registry

import (
	"errors"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/cluster"
)

// The classes of error, for errors.Is.
var (
	ErrNotFound      = errors.New("not found")
	ErrAlreadyExists = errors.New("already exists")
	// ErrConflict is a change from a stale version, or one that the present state has no room for.
	ErrConflict = errors.New("conflict")
	ErrInvalid  = errors.New("invalid")
	// ErrUnavailable means that etcd did not answer. A write may yet take effect.
	ErrUnavailable = errors.New("etcd is unavailable")
)

// Pod is a stored pod. As in every object here, the name is the id, and the
// resource version is the etcd revision of the last change.
type Pod struct {
	// Object is as declared, with no service variables. Its Spec.NodeName is its machine, or empty while it waits for one.
	Object *corev1.Pod
	// Controller is the id of the controller that made it, if one did.
	Controller string
	// Unplaced says why no machine has room for it.
	Unplaced string
	// Report is its agent's latest word on this very pod, or nil.
	Report *PodReport
}

// PodReport is what an agent says of a pod.
type PodReport = cluster.Status

// Service is a stored Service, with its node ports filled in.
type Service struct {
	Object *corev1.Service
	// PeerPorts has, for each of its ports, the host port on which every
	// machine leads other machines to its own pods.
	PeerPorts []int32
}

// Endpoints is where a Service's ready pods are reached from any machine.
type Endpoints = cluster.Endpoints

// Machine is one whose agent has reported, now or earlier.
type Machine struct {
	Name string
	// Alive is set while its agent holds a lease.
	Alive bool
	cluster.Machine
}

// Placement gives a waiting pod, as it was read, a machine.
type Placement struct {
	Pod     Pod
	Machine string
}

// State is the whole registry at one revision, by id or name. What it points to never changes.
type State struct {
	Revision    int64
	Pods        map[string]Pod
	Controllers map[string]*corev1.ReplicationController
	Services    map[string]Service
	Endpoints   map[string]Endpoints
	Machines    map[string]Machine
}
