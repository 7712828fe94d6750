// Package stats measures the machine, its pods and their containers through
// cAdvisor's libraries, and keeps a short history of whatever is being scraped.
// While nobody asks, it does nothing.
package stats

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	cadvisor "github.com/google/cadvisor/info/v1"

	"podagent/agent/container"
	"podagent/internal/common/errclass"
)

// Process is a running container or sandbox.
type Process struct {
	ID   container.ID
	Name string
	// Image is empty for a sandbox.
	Image string
	// PID is as the runtime reports it, and is verified before use.
	PID       int
	CreatedAt time.Time
	// CPUShares is what its request comes to, or zero.
	CPUShares uint64
}

// Pod is a pod with what runs in it. Sandbox is zero while it has none.
type Pod struct {
	container.PodIdentity
	Sandbox    Process
	Containers []Process
}

// Query selects samples.
type Query struct {
	// NumStats keeps that many of the newest; zero or less keeps all.
	NumStats int
	// Start and End are inclusive bounds unless zero.
	Start, End time.Time
}

// UsageReader gives the runtime's own figures, for where cgroups cannot be read.
type UsageReader interface {
	Usage(ctx context.Context, id container.ID) (container.Usage, error)
}

// Collector answers queries, from any number of goroutines.
type Collector struct {
	host    *host
	pods    func() []Pod
	tracker *tracker

	describing  sync.Mutex
	description *cadvisor.MachineInfo
}

// New returns a collector that has read nothing yet. pods must answer from
// memory; what is known of a pod or container is dropped once pods omits it.
func New(runtime UsageReader, pods func() []Pod) *Collector {
	quietLibraries()
	return &Collector{host: newHost(runtime), pods: pods, tracker: newTracker(systemClock())}
}

// Run samples what has been asked for lately, until ctx ends.
func (c *Collector) Run(ctx context.Context) {
	c.tracker.run(ctx, c.pods)
}

// Machine returns samples of the whole machine.
func (c *Collector) Machine(ctx context.Context, q Query) (*cadvisor.ContainerInfo, error) {
	info, err := c.answer(ctx, subject{}, Pod{}, q, func() meter { return machineMeter{c.host} })
	if err != nil {
		return nil, fmt.Errorf("cannot measure the machine: %w", err)
	}
	info.Name = "/"
	for _, pod := range c.pods() {
		info.Subcontainers = append(info.Subcontainers, pod.reference())
	}
	slices.SortFunc(info.Subcontainers, byName)
	return info, nil
}

// Pod returns samples of a pod's sandbox and containers together. A pod in
// which nothing runs matches container.ErrNotRunning.
func (c *Collector) Pod(ctx context.Context, pod Pod, q Query) (*cadvisor.ContainerInfo, error) {
	info, err := c.answer(ctx, subject{pod: pod.UID}, pod, q, func() meter { return newPodMeter(c.host) })
	if err != nil {
		return nil, fmt.Errorf("cannot measure pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	info.ContainerReference = pod.reference()
	info.Spec.CreationTime = pod.Sandbox.CreatedAt
	for _, process := range pod.Containers {
		info.Subcontainers = append(info.Subcontainers, pod.referenceTo(process.ID, process.Name))
	}
	return info, nil
}

// Container returns samples of one container's current run. "net" is the
// sandbox unless a container has that name. One that does not run matches
// container.ErrNotRunning.
func (c *Collector) Container(ctx context.Context, pod Pod, name string, q Query) (*cadvisor.ContainerInfo, error) {
	process, found := pod.find(name)
	if !found {
		return nil, errclass.Errorf(container.ErrNotRunning, "container %q of pod %s/%s is not running", name, pod.Namespace, pod.Name)
	}
	info, err := c.answer(ctx, subjectOf(pod, process), pod, q, func() meter { return newContainerMeter(c.host, process) })
	if err != nil {
		return nil, fmt.Errorf("cannot measure container %q of pod %s/%s: %w", name, pod.Namespace, pod.Name, err)
	}
	info.ContainerReference = pod.referenceTo(process.ID, name)
	info.Spec.CreationTime = process.CreatedAt
	return info, nil
}

func (c *Collector) answer(ctx context.Context, of subject, pod Pod, q Query, newMeter func() meter) (*cadvisor.ContainerInfo, error) {
	history, limits, err := c.tracker.ask(of, newMeter).current(ctx, pod, q.End)
	if err != nil {
		return nil, err
	}
	return render(history, limits, q, c.host.diskNamer()), nil
}

func (p Pod) find(name string) (Process, bool) {
	for _, process := range p.Containers {
		if process.Name == name {
			return process, true
		}
	}
	return p.Sandbox, name == container.SandboxName && p.Sandbox.ID != ""
}

func (p Pod) processes() []Process {
	if p.Sandbox.ID == "" {
		return p.Containers
	}
	return append([]Process{p.Sandbox}, p.Containers...)
}

func (p Pod) reference() cadvisor.ContainerReference {
	return cadvisor.ContainerReference{Id: string(p.UID), Name: path.Join("/", p.Namespace, p.Name)}
}

func (p Pod) referenceTo(id container.ID, name string) cadvisor.ContainerReference {
	return cadvisor.ContainerReference{Id: string(id), Name: path.Join("/", p.Namespace, p.Name, name)}
}
