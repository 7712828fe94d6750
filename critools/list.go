package critools

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/internal/labels"
)

// selector matches what the agent owns, of one pod unless uid is empty.
func (r *Runtime) selector(uid types.UID) map[string]string {
	selector := map[string]string{labels.Owner: r.options.Owner}
	if uid != "" {
		selector[labels.PodUID] = string(uid)
	}
	return selector
}

func (r *Runtime) listContainers(ctx context.Context, selector map[string]string) ([]*runtimeapi.Container, error) {
	reply, err := r.runtime.ListContainers(ctx, &runtimeapi.ListContainersRequest{Filter: &runtimeapi.ContainerFilter{LabelSelector: selector}})
	return reply.GetContainers(), err
}

func (r *Runtime) listSandboxes(ctx context.Context, selector map[string]string) ([]*runtimeapi.PodSandbox, error) {
	reply, err := r.runtime.ListPodSandbox(ctx, &runtimeapi.ListPodSandboxRequest{Filter: &runtimeapi.PodSandboxFilter{LabelSelector: selector}})
	return reply.GetItems(), err
}

// list takes the containers first, so that none appears without its sandbox.
func (r *Runtime) list(ctx context.Context, selector map[string]string) ([]*runtimeapi.PodSandbox, []*runtimeapi.Container, error) {
	containers, err := r.listContainers(ctx, selector)
	if err != nil {
		return nil, nil, err
	}
	sandboxes, err := r.listSandboxes(ctx, selector)
	return sandboxes, containers, err
}

// ListPods implements container.Runtime.
func (r *Runtime) ListPods(ctx context.Context, uid types.UID) ([]container.Pod, error) {
	sandboxes, containers, err := r.list(ctx, r.selector(uid))
	if err != nil {
		return nil, failed(err, "list pods")
	}
	var pods []container.Pod
	index := map[types.UID]int{}
	add := func(thing marked, state container.State, isSandbox bool) {
		who, ours := r.identify(thing)
		if !ours || who.IsSandbox != isSandbox {
			return
		}
		if _, seen := index[who.Pod.UID]; !seen {
			index[who.Pod.UID], pods = len(pods), append(pods, container.Pod{PodIdentity: who.Pod})
		}
		pod, summary := &pods[index[who.Pod.UID]], container.Summary{ID: container.ID(thing.GetId()), State: state}
		if isSandbox {
			pod.Sandboxes = append(pod.Sandboxes, summary)
		} else {
			pod.Containers = append(pod.Containers, summary)
		}
		// It may have been started by an earlier agent, or by a call that was given up.
		if state == container.StateRunning {
			r.subscribers.watch(subject{container.Event{Pod: who.Pod.UID, ID: summary.ID}, isSandbox})
		}
	}
	for _, sandbox := range sandboxes {
		add(sandbox, sandboxState(sandbox.GetState()), true)
	}
	for _, member := range containers {
		add(member, containerState(member.GetState()), false)
	}
	return pods, nil
}

// ListAllContainers implements container.Runtime. It sees only what was made through CRI.
func (r *Runtime) ListAllContainers(ctx context.Context) ([]container.Neighbour, error) {
	sandboxes, containers, err := r.list(ctx, nil)
	if err != nil {
		return nil, failed(err, "list containers")
	}
	var neighbours []container.Neighbour
	add := func(thing marked, name string, ports []container.PortMapping) {
		neighbour := container.Neighbour{ID: container.ID(thing.GetId()), Name: fmt.Sprintf("%s (%.13s)", name, thing.GetId()), Ports: ports}
		if who, ours := r.identify(thing); ours {
			neighbour.Pod = &who.Pod
		}
		neighbours = append(neighbours, neighbour)
	}
	for _, sandbox := range sandboxes {
		if sandboxState(sandbox.GetState()) != container.StateRunning {
			continue
		}
		ports, err := r.portsOf(ctx, sandbox)
		if errors.Is(err, container.ErrUnavailable) {
			return nil, err
		}
		add(sandbox, sandbox.GetMetadata().GetName(), ports)
	}
	for _, member := range containers {
		if containerState(member.GetState()) == container.StateRunning {
			add(member, member.GetMetadata().GetName(), nil)
		}
	}
	return neighbours, ctx.Err()
}
