package fake

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/internal/common/backoff"
	"podagent/internal/runtimes/runconfig"
)

const sandboxImage = "fake-sandbox:1"

// AddNeighbour adds someone else's running container, which holds its ports.
func (r *Runtime) AddNeighbour(neighbour container.Neighbour) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.neighbours = append(r.neighbours, neighbour)
}

// ListPods implements container.Runtime.
func (r *Runtime) ListPods(ctx context.Context, uid types.UID) ([]container.Pod, error) {
	if err := r.enter(ctx, Call{Method: "ListPods", Pod: r.podName(uid)}); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var pods []container.Pod
	listed, places := r.instances, map[types.UID]int{}
	if uid != "" {
		listed = r.byPod[uid]
	}
	for _, i := range listed {
		if i.owner != r {
			continue
		}
		at, seen := places[i.pod.UID]
		if !seen {
			at, pods = len(pods), append(pods, container.Pod{PodIdentity: i.pod})
			places[i.pod.UID] = at
		}
		summary := container.Summary{ID: i.status.ID, State: i.status.State}
		if i.sandbox != nil {
			pods[at].Sandboxes = append(pods[at].Sandboxes, summary)
		} else {
			pods[at].Containers = append(pods[at].Containers, summary)
		}
	}
	return pods, nil
}

func (r *Runtime) podName(uid types.UID) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if own := r.byPod[uid]; len(own) > 0 {
		return own[0].pod.Name
	}
	return ""
}

// ListAllContainers implements container.Runtime.
func (r *Runtime) ListAllContainers(ctx context.Context) ([]container.Neighbour, error) {
	if err := r.enter(ctx, Call{Method: "ListAllContainers"}); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.everyone(), nil
}

func (r *Runtime) everyone() []container.Neighbour {
	all := slices.Clone(r.neighbours)
	for _, i := range r.instances {
		if !i.running() {
			continue
		}
		neighbour := container.Neighbour{ID: i.status.ID, Name: i.path()}
		if i.owner == r {
			neighbour.Pod = new(i.pod)
		}
		if i.sandbox != nil {
			neighbour.Ports = slices.Clone(i.sandbox.Ports)
		}
		all = append(all, neighbour)
	}
	return all
}

// RunPod implements container.Runtime.
func (r *Runtime) RunPod(ctx context.Context, config container.SandboxConfig) (container.ID, error) {
	if err := r.enter(ctx, Call{Method: "RunPod", Pod: config.Pod.Name, Name: config.Meta.Name}); err != nil {
		return "", err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if runconfig.HasAddress(config.Meta) {
		// The agent publishes them.
		config.Ports = nil
	}
	if err := r.checkPorts(config); err != nil {
		return "", err
	}
	joinable := config.Joinable
	config.Joinable = nil
	sandbox := r.add(config.Pod, config.Meta)
	sandbox.status.Image = sandboxImage
	sandbox.sandbox = &config
	if r.sandboxStart > 0 {
		if err := r.startSlowly(ctx, sandbox, joinable); err != nil {
			return "", err
		}
	}
	if runconfig.HasAddress(config.Meta) {
		sandbox.ip = config.Meta.Network
	} else if !config.Namespaces.HostNetwork {
		sandbox.ip = r.newAddress()
	}
	sandbox.start()
	r.startedPods = append(r.startedPods, config.Pod.Name)
	return sandbox.status.ID, nil
}

// SlowSandboxes makes each sandbox take that long to start, and be joinable
// meanwhile, as on Docker. The wait ends in the call "StartSandbox".
func (r *Runtime) SlowSandboxes(start time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sandboxStart = start
}

// startSlowly gives up r.mu while it waits.
func (r *Runtime) startSlowly(ctx context.Context, sandbox *instance, joinable func(container.SandboxStatus)) error {
	id, length := sandbox.status.ID, r.sandboxStart
	r.mu.Unlock()
	if joinable != nil {
		joinable(container.SandboxStatus{ID: id})
	}
	backoff.Sleep(ctx, length)
	failure := r.enterFor(ctx, "StartSandbox", id)
	r.mu.Lock()
	if _, err := r.findSandbox(id); err != nil {
		return err
	}
	if failure = cmp.Or(failure, r.checkPorts(*sandbox.sandbox)); failure != nil {
		sandbox.remove()
	}
	return failure
}

// checkPorts refuses to publish a port twice. A sandbox on the host's network
// publishes nothing, so it is never refused and blocks no other.
func (r *Runtime) checkPorts(config container.SandboxConfig) error {
	if config.Namespaces.HostNetwork || len(config.Ports) == 0 {
		return nil
	}
	var published []container.PortMapping
	for _, neighbour := range r.neighbours {
		published = append(published, neighbour.Ports...)
	}
	for _, i := range r.instances {
		if i.running() && i.sandbox != nil && !i.sandbox.Namespaces.HostNetwork {
			published = append(published, i.sandbox.Ports...)
		}
	}
	for _, held := range published {
		if slices.ContainsFunc(config.Ports, func(wanted container.PortMapping) bool { return clash(held, wanted) }) {
			return fmt.Errorf("cannot start the sandbox: port %d is already allocated", held.HostPort)
		}
	}
	return nil
}

func clash(a, b container.PortMapping) bool {
	everywhere := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	protocol := func(p container.PortMapping) corev1.Protocol {
		if p.Protocol == "" {
			return corev1.ProtocolTCP
		}
		return p.Protocol
	}
	return a.HostPort != 0 && a.HostPort == b.HostPort && protocol(a) == protocol(b) &&
		(a.HostIP == b.HostIP || everywhere(a.HostIP) || everywhere(b.HostIP))
}

// KillPod implements container.Runtime.
func (r *Runtime) KillPod(ctx context.Context, sandbox container.ID) error {
	return r.endPod(ctx, "KillPod", sandbox, func(i *instance) { i.kill(exitKilled) })
}

// RemovePod implements container.Runtime.
func (r *Runtime) RemovePod(ctx context.Context, sandbox container.ID) error {
	return r.endPod(ctx, "RemovePod", sandbox, (*instance).remove)
}

// endPod applies end to each container of a sandbox, then to the sandbox.
func (r *Runtime) endPod(ctx context.Context, method string, id container.ID, end func(*instance)) error {
	if err := r.enterFor(ctx, method, id); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if sandbox, err := r.findSandbox(id); err == nil {
		for _, i := range slices.Clone(r.instances) {
			if i.status.Sandbox == id {
				end(i)
			}
		}
		end(sandbox)
	}
	return nil
}

// SandboxStatus implements container.Runtime.
func (r *Runtime) SandboxStatus(ctx context.Context, id container.ID) (container.SandboxStatus, error) {
	if err := r.enterFor(ctx, "SandboxStatus", id); err != nil {
		return container.SandboxStatus{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	sandbox, err := r.findSandbox(id)
	if err != nil {
		return container.SandboxStatus{}, err
	}
	return container.SandboxStatus{
		ID:        id,
		Meta:      sandbox.status.Meta,
		State:     sandbox.status.State,
		CreatedAt: sandbox.status.CreatedAt,
		StartedAt: sandbox.status.StartedAt,
		IP:        sandbox.ip,
		PID:       sandbox.status.PID,
	}, nil
}
