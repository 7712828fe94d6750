package container

import (
	"time"

	"podagent/internal/runtimes/anonvolumes"
)

// State is where a sandbox or container is in its one-way life.
type State string

// The states, in order.
const (
	StateCreated State = "created"
	StateRunning State = "running"
	StateExited  State = "exited"
)

// Hindrance is what somebody else has done to a sandbox or container that still runs.
type Hindrance uint8

// The hindrances.
const (
	Unhindered Hindrance = iota
	// Paused is reported only by a runtime that is a Resumer.
	Paused
	// Disconnected is a sandbox that was taken off the pod network.
	Disconnected
)

// Reasons that runtimes give for an exit.
const (
	ReasonCompleted  = "Completed"
	ReasonError      = "Error"
	ReasonOOMKilled  = "OOMKilled"
	ReasonStartError = "StartError"
)

// Pod is one pod in a listing, in no particular order.
type Pod struct {
	PodIdentity
	Sandboxes  []Summary
	Containers []Summary
}

// Summary is what a listing tells of a sandbox or container. A listing may
// show a container whose start failed as created; its Status has the truth.
type Summary struct {
	ID        ID
	State     State
	Hindrance Hindrance
}

// SandboxStatus is the full state of a sandbox.
type SandboxStatus struct {
	ID ID
	Meta
	State     State
	Hindrance Hindrance
	CreatedAt time.Time
	StartedAt time.Time
	// IP and PID are set while it runs. PID is in the runtime's host
	// namespace, which need not be the agent's. A sandbox on the host's network has no IP.
	IP  string
	PID int
	// NetworkNamespace is the path of that namespace, for a running sandbox that has no process.
	NetworkNamespace string
	// Nameserver is the resolver that the runtime runs for the pod, if it has one.
	Nameserver string
	// MountLabel is, while it runs, the SELinux label of files that only its
	// containers may use. It is empty where the runtime labels nothing.
	MountLabel string
}

// Status is the full state of a container.
type Status struct {
	ID      ID `json:"id"`
	Sandbox ID `json:"sandbox"`
	Meta
	State      State     `json:"state"`
	ImageID    string    `json:"imageID"`
	CreatedAt  time.Time `json:"createdAt"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// ExitCode, Reason and Message are set once it has exited.
	ExitCode int32  `json:"exitCode,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Message  string `json:"message,omitempty"`
	// PID is set while it runs, as for a sandbox.
	PID       int       `json:"-"`
	Hindrance Hindrance `json:"-"`
	// Anonymous is nil unless an anonymous volume hides a part of one of its mounts.
	Anonymous *anonvolumes.Shadows `json:"-"`
}

// Neighbour is a running container or sandbox, whoever owns it.
type Neighbour struct {
	ID ID
	// Name is what the runtime's own tools call it.
	Name string
	// Pod is nil unless this agent owns it.
	Pod   *PodIdentity
	Ports []PortMapping
}

// Image is a local image.
type Image struct {
	ID   string
	Tags []string
	Size int64
	// User is whom it runs as, with no group: a number, a name, or empty for
	// root. ImageStatus alone fills it in.
	User string
	// Volumes has the paths of its VOLUME instructions. ImageStatus alone fills it in.
	Volumes []string
}

// PullProgress counts bytes over the layers known so far.
type PullProgress struct {
	Done  int64
	Total int64
}

// Usage is one sample of cumulative counters and current memory.
type Usage struct {
	Time             time.Time
	CPUTotal         time.Duration
	CPUUser          time.Duration
	CPUSystem        time.Duration
	MemoryUsage      uint64
	MemoryWorkingSet uint64
	MemoryLimit      uint64
	DiskReadBytes    uint64
	DiskWriteBytes   uint64
	// Interfaces is set for a sandbox.
	Interfaces []InterfaceUsage
}

// InterfaceUsage counts the traffic of one network interface.
type InterfaceUsage struct {
	Name                                    string
	RxBytes, RxPackets, RxErrors, RxDropped uint64
	TxBytes, TxPackets, TxErrors, TxDropped uint64
}
