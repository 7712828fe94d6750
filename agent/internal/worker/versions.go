package worker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/images"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/ports"
	"podagent/agent/internal/status"
)

// versions prepares each edit while the version before it goes on serving,
// and swaps them only when the new one has all that it needs.
type versions struct {
	pod
	// applied is in force. target is the same, or the edit that waits.
	applied, target *podspec.Version
	pins            *podspec.Pins
	// pullAll is set while target is a restart that asked for fresh images.
	pullAll bool
	holdUp  status.Trouble
	fetches map[images.Request]fetch
	// accepted holds the containers of target that the runtime agreed to create.
	accepted map[string]bool
}

func newVersions(p pod, applied *podspec.Version) versions {
	return versions{pod: p, applied: applied, fetches: map[images.Request]fetch{}}
}

// prepare moves towards the declared version, and reports whether it took force.
// ended says that the version in force has no work left.
func (v *versions) prepare(ctx context.Context, declared podspec.Declaration, observed plan.Observed, ended bool) bool {
	if declared.Pod == nil {
		return false
	}
	if v.target == nil || v.target.Pod != declared.Pod || v.target.Config != declared.Config || v.target.Restart != declared.Restart.ID || v.pins != declared.Images {
		v.retarget(declared, observed)
	}
	v.fetchImages(ctx)
	if v.target == v.applied {
		v.holdUp = status.Trouble{}
		return false
	}

	if obstacle := v.obstacle(ctx, declared.PodIdentity, observed); obstacle.Reason != "" {
		v.wait(obstacle)
		return false
	}
	v.target.StartTime = time.Now().UTC().Round(0)
	if old := v.applied; old != nil && old.Restart == v.target.Restart && (!ended || old.SameContainers(v.target)) {
		v.target.StartTime = old.StartTime
	}
	v.applied, v.holdUp = v.target, status.Trouble{}
	v.fetchImages(ctx)
	return true
}

func (v *versions) wait(obstacle status.Trouble) {
	event := obstacle.Reason
	if v.applied != nil {
		event, obstacle.Message = "UpdatePending", "the new version waits, and the old one goes on: "+obstacle.Message
		if !v.pullAll {
			// A restart need not wait for the edit.
			v.applied = v.applied.WithRestart(v.target.Restart)
		}
	}
	if obstacle.Failing && obstacle != v.holdUp {
		v.events.Warningf(event, "%s", obstacle.Message)
	}
	v.holdUp = obstacle
}

func (v *versions) retarget(declared podspec.Declaration, observed plan.Observed) {
	restart := declared.Restart.ID
	v.secrets.Learn(declared.Config.All()...)
	v.Ports.Forget(declared.UID)
	// Whoever edits a pod that cannot get its image expects a new try.
	v.dropFetches(func(_ images.Request, state images.State) bool { return state.Failing() })

	obeyed := slices.ContainsFunc(observed.Runs, func(run plan.Run) bool { return run.Restart == restart })
	obeyed = obeyed || (v.applied != nil && v.applied.Restart == restart)
	v.pullAll = declared.Restart.Pull && !obeyed

	v.target, v.accepted = podspec.NewVersion(declared.Pod, declared.Config, restart), map[string]bool{}
	if !v.pullAll {
		if declared.Images != nil {
			maps.Copy(v.target.Images, *declared.Images)
		}
		v.inheritImages(observed)
	}
	v.pins = declared.Images
	if v.applied != nil && v.applied.Restart == restart && v.applied.Config.Equal(declared.Config) && equality.Semantic.DeepEqual(v.applied.Pod, declared.Pod) {
		v.target.StartTime, v.applied = v.applied.StartTime, v.target
	}
}

// abandon ends all preparation for a pod that is being removed.
func (v *versions) abandon(uid types.UID) {
	v.Ports.Forget(uid)
	v.dropFetches(func(images.Request, images.State) bool { return true })
	v.holdUp = status.Trouble{}
}

// obstacle is the first thing that would keep the target from starting.
func (v *versions) obstacle(ctx context.Context, identity container.PodIdentity, observed plan.Observed) status.Trouble {
	if v.target.Missing != nil {
		return failed(reasonConfig, v.target.Missing)
	}
	// A pod that has never run has nothing to lose, so its containers need not
	// wait for each other's images.
	if len(observed.Runs) == 0 && len(v.target.Members) > 0 {
		return status.Trouble{}
	}
	live := observed.LiveSandbox()
	if trouble := v.lacks(ctx, identity, live); trouble.Reason != "" {
		return trouble
	}
	if live.ID == "" {
		return status.Trouble{}
	}
	if trouble := v.rehearse(ctx, identity, observed); trouble.Failing {
		return trouble
	}
	if live.Hash != v.target.SandboxHash() {
		if err := v.Ports.ClaimForEdit(ctx, identity, podspec.HostPorts(v.target.Pod)); errors.Is(err, ports.ErrTaken) {
			return failed(reasonPortTaken, err)
		} else if err != nil {
			return blind(err)
		}
	}
	return status.Trouble{}
}

// lacks is the first image, volume or permission that the target is without.
func (v *versions) lacks(ctx context.Context, identity container.PodIdentity, live container.SandboxStatus) status.Trouble {
	var slow status.Trouble
	for _, spec := range unpinned(v.target) {
		trouble := v.imageTrouble(v.target, spec)
		if trouble.Failing {
			return trouble
		}
		if slow = trouble; slow.Reason == "" {
			slow = status.Trouble{Reason: "Updating", Message: "looking for its images"}
		}
	}
	if slow.Reason != "" {
		return slow
	}
	for _, member := range v.target.Members {
		// What cannot be expanded here may be once there is a sandbox.
		request, _ := mountRequest(v.target, member.Container, v.facts(identity, live))
		request.Rehearsal = true
		if err := v.volumes.Check(request); err != nil {
			return failed(reasonMount, errors.New(v.secrets.Redact(err.Error())))
		}
		op := &operation{pod: v.pod, version: v.target, imageID: v.target.Images[member.Name]}
		if _, err := op.security(ctx, member.Container); err != nil && !op.imageGone {
			return failed(reasonConfig, err)
		}
	}
	return status.Trouble{}
}

// rehearse creates each changed container, to learn whether the runtime takes
// it. One that is to replace another at once is made as the planner will ask
// for it, and so is taken up. The planner removes the rest as never started.
func (v *versions) rehearse(ctx context.Context, identity container.PodIdentity, observed plan.Observed) status.Trouble {
	replacements, live := plan.Replacements(v.Policy, v.target, observed, time.Now()), observed.LiveSandbox()
	for _, member := range v.target.Members {
		name := member.Name
		replacement, replaces := replacements[name]
		if v.accepted[name] || replacement.Created != "" || v.applied == nil || v.applied.Hash(name) == v.target.Hash(name) {
			continue
		}
		op := &operation{pod: v.pod, identity: identity, version: v.target, imageID: v.target.Images[name], live: live, rehearsal: true}
		op.Name, op.Sandbox, op.Meta = name, live.ID, replacement.Meta
		if !replaces {
			op.Meta = container.Meta{Name: name, Hash: v.target.Hash(name), Restart: plan.Rehearsal, Image: v.target.Container(name).Image}
		}
		trouble := op.create(ctx)
		v.spares.add(op)
		v.Cache.Invalidate(identity.UID)
		if op.imageGone {
			v.unpin(op.imageID)
			v.wake()
		}
		if trouble.Failing {
			return trouble
		}
		v.accepted[name] = true
	}
	return status.Trouble{}
}

// polling reports whether the target waits for something that wakes nobody.
func (v *versions) polling() bool {
	return v.holdUp.Failing && v.target.Missing == nil && len(unpinned(v.target)) == 0
}

func (v *versions) hostNetwork() bool { return v.applied != nil && v.applied.Pod.Spec.HostNetwork }
