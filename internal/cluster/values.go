package cluster

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// LeaseTTL is how long a machine counts as alive after its agent's last word.
const LeaseTTL = 10 * time.Second

// Machine is what an agent says of its machine. It outlasts the lease.
type Machine struct {
	// Address is the IPv4 address at which other machines reach it.
	Address string `json:"address"`
	Version string `json:"version,omitempty"`
	// Capacity is the whole machine's, and has no ports.
	Capacity Resources `json:"capacity"`
	// Local is what the pods and Services from files, URLs and posts take.
	Local           Resources `json:"local"`
	AllowPrivileged bool      `json:"allowPrivileged,omitempty"`
	// Unserved says, by a Service's id, why its peer ports do not lead to the pods here.
	Unserved map[string]string `json:"unserved,omitempty"`
	// Unhealthy says why the agent cannot start pods now.
	Unhealthy string `json:"unhealthy,omitempty"`
}

// Status is what an agent says of a pod in its list.
type Status struct {
	UID types.UID `json:"uid"`
	// Leaving is set while the pod is being torn down.
	Leaving bool `json:"leaving,omitempty"`
	// Refused says why the agent does not take the pod's entry in the list. An earlier version may still run.
	Refused string           `json:"refused,omitempty"`
	Status  corev1.PodStatus `json:"status"`
}

// Service is the part of a stored Service that agents read. Its other members have the shape of 2014.
type Service struct {
	V1 *corev1.Service `json:"v1"`
	// PeerPorts has, for each of its ports, the host port on which every
	// machine leads other machines to its own pods.
	PeerPorts []int32 `json:"peerPorts"`
}

// Endpoints is where a Service's ready pods are reached from any machine, as host:port, once for each pod.
type Endpoints struct {
	ID string `json:"id"`
	// Endpoints is for the Service's first port, and Ports for the others, by name.
	Endpoints []string            `json:"endpoints"`
	Ports     map[string][]string `json:"ports,omitempty"`
}
