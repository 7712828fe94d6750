package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"podagent/agent/container"
	"podagent/agent/internal/network/ports"
	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/reason"
	"podagent/agent/internal/storage/volumes"
	"podagent/internal/host/statefile"
	"podagent/internal/runtimes/anonvolumes"
)

// seedVolumes is the last step before a start, when no earlier run's data can be on its way.
func (op *operation) seedVolumes(ctx context.Context) status.Problem {
	if len(op.found.Volumes) == 0 {
		return status.Problem{}
	}
	spec := op.version.Container(op.Name)
	request, _ := mountRequest(op.version, spec, op.facts(op.live))
	request.ImageVolumes = op.found.Volumes
	targets := op.volumes.SeedTargets(request)
	for _, target := range targets {
		if err := op.awaitsData(target.Shadow); err != nil {
			return failedAs(status.DataInUse, reason.VolumeHidden, errors.New(op.secrets.Redact(err.Error())))
		}
	}
	if targets = slices.DeleteFunc(targets, func(v volumes.SeedTarget) bool { return !v.Fresh }); len(targets) == 0 {
		return status.Problem{}
	}
	return op.seed(ctx, targets)
}

// awaitsData keeps a container from starting on an empty place whose data
// another pod still has. Only what has never run waits for a pod that is to go on.
func (op *operation) awaitsData(target anonvolumes.Shadow) error {
	reports := op.Reports()
	own := slices.IndexFunc(reports, func(report *status.Report) bool { return report.UID == op.identity.UID })
	for i, other := range reports {
		replicas := own >= 0 && other.Owner.Name != "" && other.Owner == reports[own].Owner
		patient := other.Object.DeletionTimestamp != nil || (op.Meta.Attempt == 0 && !replicas)
		for _, run := range other.Observed.Runs {
			if i != own && (patient || !run.Running()) && run.ShadowsAnyOf(anonvolumes.Shadows{target}) && slices.ContainsFunc(run.Shadows, volumes.Holds) {
				return fmt.Errorf("the data of %q is still in an anonymous volume of %s, and is moved when that is restarted or removed",
					target.Place(), ports.Describe(other.PodIdentity))
			}
		}
	}
	return nil
}

// seed has the runtime fill anonymous volumes from the image, for a container
// that never starts: only the runtime can read the image's files and owners.
func (op *operation) seed(ctx context.Context, targets []volumes.SeedTarget) status.Problem {
	donor := &operation{pod: op.pod, version: op.version, imageID: op.imageID, found: container.Image{ID: op.imageID}, live: op.live, purpose: forDryRun}
	donor.Name, donor.Sandbox, donor.Meta = op.Name, op.Sandbox, op.Meta
	donor.Meta.Restart = plan.DryRun
	if problem := donor.create(ctx); problem.Failing {
		return problem
	}
	// The planner removes it if this fails.
	defer func() { _ = op.Runtime.RemoveContainer(ctx, donor.created) }()
	made, err := op.Runtime.ContainerStatus(ctx, donor.created)
	if err != nil {
		return op.failed(reason.CreateContainerError, err)
	}
	sources := map[string]string{}
	if made.Anonymous != nil {
		for _, s := range *made.Anonymous {
			sources[s.ContainerPath] = s.Source
		}
	}
	security, _ := op.security(ctx, op.version.Container(op.Name))
	for _, target := range targets {
		if err := target.Seed(sources[target.ContainerPath], cmp.Or(security.User, op.found.User)); statefile.IsFull(err) {
			return op.failed(reason.FailedMount, fmt.Errorf("cannot copy the image's files to %q: %w", target.ContainerPath, err))
		} else if err != nil {
			op.events.Warningf(reason.VolumeNotSeeded, "%s", op.secrets.Redact(fmt.Sprintf("%q starts without the image's files or owner: %v", target.ContainerPath, err)))
		}
	}
	return status.Problem{}
}
