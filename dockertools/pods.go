package dockertools

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"podagent/agent/container"
	"podagent/internal/runtimes/labels"
	"podagent/internal/runtimes/outcome"
	"podagent/internal/runtimes/runconfig"
)

// RunPod implements container.Runtime.
func (r *Runtime) RunPod(ctx context.Context, config container.SandboxConfig) (container.ID, error) {
	id, err := r.runPod(ctx, config)
	return id, outcome.Failed(err, "run the pod's sandbox")
}

// runPod assumes that the network and the image are still there, and looks
// only after a failure.
func (r *Runtime) runPod(ctx context.Context, config container.SandboxConfig) (container.ID, error) {
	base, err := r.sandboxBase(ctx, nil, onEngineNetwork(config))
	if err != nil {
		return "", err
	}
	id, err := r.runSandbox(ctx, *base, config)
	if err == nil || ctx.Err() != nil || errors.Is(err, container.ErrUnavailable) {
		return id, err
	}
	repaired, repairErr := r.sandboxBase(ctx, base, onEngineNetwork(config))
	if repairErr != nil {
		return "", repairErr
	}
	if repaired.image == base.image && (repaired.networkID == base.networkID || !onEngineNetwork(config)) && !errors.Is(err, container.ErrNotFound) {
		return "", err
	}
	return r.runSandbox(ctx, *repaired, config)
}

func (r *Runtime) runSandbox(ctx context.Context, base sandboxBase, config container.SandboxConfig) (container.ID, error) {
	id, err := r.create(ctx, sandboxRequest(r.owner, base, config))
	if err != nil {
		return "", err
	}
	if err := r.startSandbox(ctx, id, config); err != nil {
		r.discard(ctx, id)
		r.dropHostname(id)
		return "", err
	}
	return id, nil
}

func (r *Runtime) startSandbox(ctx context.Context, id container.ID, config container.SandboxConfig) error {
	if runconfig.HasAddress(config.Meta) {
		if err := r.writeHostname(ctx, id, config.Hostname); err != nil {
			return err
		}
	}
	// A container's limit of open files comes from a sandbox that runs.
	if config.Joinable != nil && r.knownFileLimit() != nil {
		joinable := container.SandboxStatus{ID: id}
		if onEngineNetwork(config) {
			joinable.Nameserver = embeddedResolver
		}
		config.Joinable(joinable)
	}
	return r.start(ctx, roleSandbox, id)
}

// KillPod implements container.Runtime.
func (r *Runtime) KillPod(ctx context.Context, sandbox container.ID) error {
	return outcome.Failed(r.endPod(ctx, sandbox, func(member container.Summary) error {
		if member.State == container.StateExited {
			return nil
		}
		return r.kill(ctx, member.ID)
	}), "stop the pod's sandbox")
}

// RemovePod implements container.Runtime.
func (r *Runtime) RemovePod(ctx context.Context, sandbox container.ID) error {
	err := r.endPod(ctx, sandbox, func(member container.Summary) error { return r.remove(ctx, member.ID) })
	if err == nil && isHex(string(sandbox), idLength) {
		r.dropHostname(sandbox)
	}
	return outcome.Failed(err, "remove the pod's sandbox")
}

// endPod applies end to the containers of a sandbox, even of one that someone
// has removed, and then to the sandbox.
func (r *Runtime) endPod(ctx context.Context, sandbox container.ID, end func(container.Summary) error) error {
	if !isHex(string(sandbox), idLength) {
		return nil
	}
	filter := r.ownerFilter()
	filter.Add("label", labels.Sandbox+"="+string(sandbox))
	var members []container.Summary
	err := r.eachOwned(ctx, filter, func(_ labels.Identity, member container.Summary) { members = append(members, member) })
	if err != nil {
		return err
	}
	var ending errgroup.Group
	for _, member := range members {
		ending.Go(func() error { return end(member) })
	}
	if err := ending.Wait(); err != nil {
		return err
	}
	if _, err := r.own(ctx, roleSandbox, sandbox); err != nil {
		return outcome.IgnoreNotFound(err)
	}
	return end(container.Summary{ID: sandbox})
}

// SandboxStatus implements container.Runtime.
func (r *Runtime) SandboxStatus(ctx context.Context, sandbox container.ID) (container.SandboxStatus, error) {
	found, err := r.inspect(ctx, roleSandbox, sandbox)
	if err != nil {
		return container.SandboxStatus{}, outcome.Failed(err, "inspect the pod's sandbox")
	}
	return found.sandboxStatus(), nil
}
