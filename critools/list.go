package critools

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/internal/runtimes/capabilities"
	"podagent/internal/runtimes/labels"
	"podagent/internal/runtimes/outcome"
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

// each visits the sandboxes and containers of any agent that the selector matches.
func (r *Runtime) each(ctx context.Context, selector map[string]string, visit func(labels.Identity, container.Summary)) error {
	sandboxes, containers, err := r.list(ctx, selector)
	if err != nil {
		return err
	}
	add := func(thing labelled, role labels.Role, state container.State) {
		if who, genuine := labels.Read(thing.GetLabels()[labels.Owner], thing.GetLabels()); genuine && who.Role == role {
			visit(who, container.Summary{ID: container.ID(thing.GetId()), State: state})
		}
	}
	for _, sandbox := range sandboxes {
		add(sandbox, labels.RoleSandbox, sandboxState(sandbox.GetState()))
	}
	for _, member := range containers {
		add(member, labels.RoleContainer, containerState(member.GetState()))
	}
	return nil
}

// ListPods implements container.Runtime.
func (r *Runtime) ListPods(ctx context.Context, uid types.UID) ([]container.Pod, error) {
	var found labels.Grouping
	err := r.each(ctx, r.selector(uid), func(who labels.Identity, summary container.Summary) {
		if who.Owner != r.options.Owner {
			return
		}
		found.Add(who, summary)
		// It may have been started by an earlier agent, or by a call that was given up.
		if summary.State == container.StateRunning {
			r.subscribers.watch(subject{container.Event{Pod: who.Pod.UID, ID: summary.ID}, who.Role == labels.RoleSandbox})
		}
	})
	return found.Pods, outcome.Failed(err, "list pods")
}

// ListOwnedPods implements capabilities.OwnerLister.
func (r *Runtime) ListOwnedPods(ctx context.Context, uid types.UID) ([]capabilities.OwnedPod, error) {
	selector := r.selector(uid)
	delete(selector, labels.Owner)
	var found labels.Grouping
	err := r.each(ctx, selector, found.Add)
	return found.Owned(), outcome.Failed(err, "list the pods of every agent")
}

// ListAllContainers implements container.Runtime. It sees only what was made through CRI.
func (r *Runtime) ListAllContainers(ctx context.Context) ([]container.Neighbour, error) {
	sandboxes, containers, err := r.list(ctx, nil)
	if err != nil {
		return nil, outcome.Failed(err, "list containers")
	}
	var neighbours []container.Neighbour
	add := func(thing labelled, name string, ports []container.PortMapping) {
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
