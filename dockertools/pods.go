package dockertools

import (
	"context"
	"errors"
	"sync"

	"podagent/agent/container"
)

// RunPod implements container.Runtime.
func (r *Runtime) RunPod(ctx context.Context, config container.SandboxConfig) (container.ID, error) {
	id, err := r.runPod(ctx, config)
	return id, failed(err, "run the pod's sandbox")
}

// runPod assumes that the network and the image are still there, and looks
// only after a failure.
func (r *Runtime) runPod(ctx context.Context, config container.SandboxConfig) (container.ID, error) {
	base, err := r.sandboxBase(ctx, nil)
	if err != nil {
		return "", err
	}
	id, err := r.runSandbox(ctx, *base, config)
	if err == nil || ctx.Err() != nil || errors.Is(err, container.ErrUnavailable) {
		return id, err
	}
	repaired, repairErr := r.sandboxBase(ctx, base)
	if repairErr != nil {
		return "", repairErr
	}
	if *repaired == *base && !errors.Is(err, container.ErrNotFound) {
		return "", err
	}
	return r.runSandbox(ctx, *repaired, config)
}

func (r *Runtime) runSandbox(ctx context.Context, base sandboxBase, config container.SandboxConfig) (container.ID, error) {
	id, err := r.create(ctx, sandboxBlueprint(r.owner, base, config))
	if err != nil {
		return "", err
	}
	if config.Joinable != nil {
		joinable := container.SandboxStatus{ID: id}
		if !config.Namespaces.HostNetwork {
			joinable.Nameserver = embeddedResolver
		}
		config.Joinable(joinable)
	}
	if err := r.start(ctx, roleSandbox, id); err != nil {
		r.discard(ctx, id)
		return "", err
	}
	return id, nil
}

// KillPod implements container.Runtime.
func (r *Runtime) KillPod(ctx context.Context, sandbox container.ID) error {
	return failed(r.endPod(ctx, sandbox, func(member container.Summary) error {
		if member.State == container.StateExited {
			return nil
		}
		return r.kill(ctx, member.ID)
	}), "stop the pod's sandbox")
}

// RemovePod implements container.Runtime.
func (r *Runtime) RemovePod(ctx context.Context, sandbox container.ID) error {
	return failed(r.endPod(ctx, sandbox, func(member container.Summary) error {
		return r.remove(ctx, member.ID)
	}), "remove the pod's sandbox")
}

// endPod applies end to the containers of a sandbox, even of one that someone
// has removed, and then to the sandbox.
func (r *Runtime) endPod(ctx context.Context, sandbox container.ID, end func(container.Summary) error) error {
	if !isHex(string(sandbox), idLength) {
		return nil
	}
	filter := r.ownerFilter()
	filter.Add("label", labelSandbox+"="+string(sandbox))
	members, err := r.listOwned(ctx, filter)
	if err != nil {
		return err
	}
	errs := make([]error, len(members))
	var ending sync.WaitGroup
	for i, member := range members {
		ending.Go(func() { errs[i] = end(member.Summary) })
	}
	ending.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	if _, err := r.own(ctx, roleSandbox, sandbox); err != nil {
		return unlessMissing(err)
	}
	return end(container.Summary{ID: sandbox})
}

// SandboxStatus implements container.Runtime.
func (r *Runtime) SandboxStatus(ctx context.Context, sandbox container.ID) (container.SandboxStatus, error) {
	found, err := r.inspect(ctx, roleSandbox, sandbox)
	if err != nil {
		return container.SandboxStatus{}, failed(err, "inspect the pod's sandbox")
	}
	return found.sandboxStatus(), nil
}
