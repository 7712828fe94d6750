package critools

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/internal/labels"
)

// RunPod implements container.Runtime.
func (r *Runtime) RunPod(ctx context.Context, config container.SandboxConfig) (container.ID, error) {
	who := labels.Identity{Owner: r.options.Owner, Pod: config.Pod, Meta: config.Meta, IsSandbox: true}
	var host setup
	id, err := r.create(ctx, creation{
		intent:   intent{Identity: who},
		siblings: func(ctx context.Context) ([]sibling, error) { return r.siblingSandboxes(ctx, config.Pod) },
		check: func(ctx context.Context) (err error) {
			host, err = r.prepareSandbox(ctx, config)
			return err
		},
		send: func(ctx context.Context, t ticket) (string, error) {
			who.Meta.Image = host.sandboxImage
			request := &runtimeapi.RunPodSandboxRequest{Config: sandboxRequest(who, config, t, host.cgroupParent)}
			reply, err := r.runtime.RunPodSandbox(ctx, request, r.change())
			return reply.GetPodSandboxId(), r.explainSandboxFailure(ctx, host, err)
		},
		remove: r.removePod,
	})
	if err != nil {
		return "", failed(err, "run the pod's sandbox")
	}
	r.subscribers.started(subject{container.Event{Pod: config.Pod.UID, ID: id}, true})
	return id, nil
}

func (r *Runtime) siblingSandboxes(ctx context.Context, pod container.PodIdentity) (siblings []sibling, err error) {
	sandboxes, err := r.listSandboxes(ctx, r.selector(pod.UID))
	for _, sandbox := range sandboxes {
		siblings = append(siblings, sibling{
			ticket: ticket{token: sandbox.GetAnnotations()[noteRequest], slot: sandbox.GetMetadata().GetAttempt()},
			id:     container.ID(sandbox.GetId()),
			fresh:  sandboxState(sandbox.GetState()) == container.StateRunning,
		})
	}
	return siblings, err
}

func (r *Runtime) prepareSandbox(ctx context.Context, config container.SandboxConfig) (setup, error) {
	if !isFileName(string(config.Pod.UID)) {
		return setup{}, fmt.Errorf("the UID %q cannot name a directory", config.Pod.UID)
	}
	host, err := r.readSetup(ctx)
	if err != nil || config.Namespaces.HostNetwork {
		return host, err
	}
	if host.networkErr != nil {
		return host, host.networkErr
	}
	if r.hasServices.Load() {
		if _, err := r.keepServiceAddresses(host); err != nil {
			return host, err
		}
	}
	return host, r.checkPorts(ctx, host, config.Ports)
}

// KillPod implements container.Runtime.
func (r *Runtime) KillPod(ctx context.Context, sandbox container.ID) error {
	_, err := r.ownSandbox(ctx, sandbox)
	if err == nil {
		err = r.stopSandbox(ctx, sandbox)
	}
	return failed(ignoreMissing(err), "stop the pod's sandbox")
}

// stopSandbox gives back the address and the ports too, which a sandbox that
// has died by itself still holds.
func (r *Runtime) stopSandbox(ctx context.Context, id container.ID) error {
	_, err := r.runtime.StopPodSandbox(ctx, &runtimeapi.StopPodSandboxRequest{PodSandboxId: string(id)}, r.change())
	return err
}

// RemovePod implements container.Runtime.
func (r *Runtime) RemovePod(ctx context.Context, sandbox container.ID) error {
	return failed(r.removePod(ctx, sandbox), "remove the pod's sandbox")
}

func (r *Runtime) removePod(ctx context.Context, id container.ID) error {
	status, err := r.ownSandbox(ctx, id)
	if err != nil {
		return ignoreMissing(err)
	}
	// containerd stops it as it removes it; CRI does not promise that.
	if sandboxState(status.GetState()) == container.StateRunning {
		if err := r.stopSandbox(ctx, id); ignoreMissing(err) != nil {
			return err
		}
	}
	who, _ := r.identify(status)
	return r.remove(ctx, container.Event{Pod: who.Pod.UID, ID: id}, r.sandboxRuns, func(ctx context.Context) error {
		_, err := r.runtime.RemovePodSandbox(ctx, &runtimeapi.RemovePodSandboxRequest{PodSandboxId: string(id)}, r.change())
		return err
	})
}

// SandboxStatus implements container.Runtime.
func (r *Runtime) SandboxStatus(ctx context.Context, sandbox container.ID) (container.SandboxStatus, error) {
	status, err := r.ownSandbox(ctx, sandbox)
	var more details
	if err == nil && sandboxState(status.GetState()) == container.StateRunning {
		if more, err = r.sandboxDetails(ctx, sandbox); stopped(blame(ctx, err, r.sandboxRuns, sandbox)) {
			status, err = r.ownSandbox(ctx, sandbox)
		}
	}
	if err != nil {
		return container.SandboxStatus{}, failed(err, "inspect the pod's sandbox")
	}
	who, _ := r.identify(status)
	who.Meta.Image = cmp.Or(who.Meta.Image, more.Image)
	return sandboxStatusOf(status, who, more.PID), nil
}

func (r *Runtime) sandboxDetails(ctx context.Context, id container.ID) (details, error) {
	reply, err := r.runtime.PodSandboxStatus(ctx, &runtimeapi.PodSandboxStatusRequest{PodSandboxId: string(id), Verbose: true})
	return detailsOf(reply.GetInfo()), err
}

// explainSandboxFailure tells what to do about a missing sandbox image, which
// the runtime has tried to pull.
func (r *Runtime) explainSandboxFailure(ctx context.Context, host setup, err error) error {
	if err == nil || host.sandboxImage == "" {
		return err
	}
	if _, imageErr := r.ImageStatus(ctx, host.sandboxImage); !errors.Is(imageErr, container.ErrNotFound) {
		return err
	}
	// The class is dropped: the runtime is there, even if the pull took too long.
	return fmt.Errorf("the runtime lacks its sandbox image %s; run `podagent sandbox-image | ctr -n k8s.io images import -`, "+
		"and set sandbox_image in containerd's config.toml to what `podagent sandbox-image -name` prints (%s)", host.sandboxImage, err.Error())
}
