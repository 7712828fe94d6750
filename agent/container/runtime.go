// Package container is the seam between the agent and a container runtime:
// the Runtime interface, its value types, and a cache over it.
package container

import (
	"context"
	"io"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Runtime runs pods for one agent. It is shaped like CRI: a pod is a sandbox
// that holds the shared namespaces, plus containers that each run once.
//
// Methods are safe for concurrent use and bound their own calls with a
// deadline, so a hung runtime yields an error. Only ListAllContainers sees
// what the agent does not own. Failures match the errors in errors.go.
type Runtime interface {
	// Version doubles as the check that the runtime answers.
	Version(ctx context.Context) (Version, error)

	// ListPods returns the agent's sandboxes and containers, live and dead,
	// grouped by pod. A non-empty uid narrows the list to that pod.
	ListPods(ctx context.Context, uid types.UID) ([]Pod, error)
	// ListAllContainers returns every running container and sandbox, other
	// people's too, so that a port clash can name its holder.
	ListAllContainers(ctx context.Context) ([]Neighbour, error)

	// PodNetwork returns the IPv4 subnet of the runtime's own network, and reserves
	// nothing in it. A runtime that makes that network does so if need be, and
	// then, now or later, gives it preferred if that is valid and free.
	PodNetwork(ctx context.Context, preferred netip.Prefix) (netip.Prefix, error)

	// RunPod creates and starts a sandbox. On failure it leaves none behind.
	RunPod(ctx context.Context, config SandboxConfig) (ID, error)
	// KillPod stops a sandbox at once, with any container still running in
	// it, and frees its ports. A stopped or missing sandbox is no error.
	KillPod(ctx context.Context, sandbox ID) error
	// RemovePod deletes a sandbox, with any container still in it. A missing
	// sandbox is no error.
	RemovePod(ctx context.Context, sandbox ID) error
	SandboxStatus(ctx context.Context, sandbox ID) (SandboxStatus, error)

	// CreateContainer prepares a container in a sandbox that runs, or is Joinable.
	CreateContainer(ctx context.Context, sandbox ID, config Config) (ID, error)
	// StartContainer starts a created container. One whose process cannot be
	// started is left exited, with ReasonStartError.
	StartContainer(ctx context.Context, id ID) error
	// KillContainer sends the stop signal, then SIGKILL after grace, and
	// returns once the container has exited. A stopped or missing container is
	// no error.
	KillContainer(ctx context.Context, id ID, grace time.Duration) error
	// RemoveContainer deletes a container in any state, with its logs and
	// anonymous volumes. A missing container is no error.
	RemoveContainer(ctx context.Context, id ID) error
	ContainerStatus(ctx context.Context, id ID) (Status, error)

	// ImageStatus finds a local image by reference or by ID.
	ImageStatus(ctx context.Context, ref string) (Image, error)
	ListImages(ctx context.Context) ([]Image, error)
	// PullImage returns when the image is local. It gives up on a lack of
	// progress, not on total time. With a nil login it uses the machine's own
	// credentials. progress may be nil.
	PullImage(ctx context.Context, ref string, login *Login, progress func(PullProgress)) error
	// RemoveImage refuses an image that a container uses, whoever owns that.
	// Given an ID, it takes the image with all its tags.
	RemoveImage(ctx context.Context, ref string) error
	// ImageDisk measures the file system that holds the images.
	ImageDisk(ctx context.Context) (Disk, error)

	// Logs streams stdout and stderr, merged. The stream ends with ctx or Close.
	Logs(ctx context.Context, id ID, options LogOptions) (io.ReadCloser, error)
	// Exec runs a command to its end and returns its merged output, cut at
	// outputLimit bytes. A non-zero exit is an *ExitError. The command's time
	// is bounded by ctx alone, and it is killed if ctx ends first. That error
	// also matches ErrUnavailable where the runtime is known to be the one who is late.
	Exec(ctx context.Context, id ID, command []string, outputLimit int) ([]byte, error)
	// Usage returns the runtime's own figures for a running container or
	// sandbox, for hosts where the agent cannot read cgroups.
	Usage(ctx context.Context, id ID) (Usage, error)

	Streamer

	// Events subscribes to changes of the agent's sandboxes and containers.
	// Events are hints: they can be lost or repeated.
	Events(ctx context.Context) (EventStream, error)
}

// Resumer is a Runtime in which others can pause what the agent runs.
type Resumer interface {
	// Resume lets a paused sandbox or container go on. One that is not paused,
	// or missing, is no error.
	Resume(ctx context.Context, id ID) error
}

// EventStream delivers the events that follow its creation.
type EventStream interface {
	// Next blocks for an event. After an error the stream is dead; ending the
	// subscription's context causes one, and frees the stream.
	Next() (Event, error)
}

// Event says that a sandbox or container started, exited, or was paused or removed.
type Event struct {
	Pod types.UID
	ID  ID
}

// Version describes the runtime.
type Version struct {
	// Name is the scheme of container IDs in a pod's status, such as "docker".
	Name       string
	Version    string
	APIVersion string
}
