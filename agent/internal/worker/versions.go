package worker

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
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
	// pullAll is set while target is a restart that asked for fresh images.
	pullAll bool
	holdUp  status.Trouble
	fetches map[images.Request]fetch
	// accepted holds the containers of target that the runtime agreed to create.
	accepted map[string]bool
}

type fetch struct {
	*images.Fetch
	cancel context.CancelFunc
}

func newVersions(p pod, applied *podspec.Version) versions {
	return versions{pod: p, applied: applied, fetches: map[images.Request]fetch{}}
}

// prepare moves towards the declared version, and reports whether it took force.
func (v *versions) prepare(ctx context.Context, declared podspec.Declaration, observed plan.Observed) bool {
	if declared.Pod == nil {
		return false
	}
	if v.target == nil || v.target.Pod != declared.Pod || v.target.Restart != declared.Restart.ID {
		v.retarget(declared, observed)
	}
	v.fetchImages(ctx)
	if v.target == v.applied {
		v.holdUp = status.Trouble{}
		return false
	}

	// A pod that has never run has nothing to lose, so its containers need not
	// wait for each other's images.
	if len(observed.Runs) > 0 {
		if obstacle := v.obstacle(ctx, declared.PodIdentity, observed); obstacle.Reason != "" {
			obstacle.Message = "the new version waits, and the old one goes on: " + obstacle.Message
			if obstacle.Failing && obstacle != v.holdUp {
				v.events.Warningf("UpdatePending", "%s", obstacle.Message)
			}
			v.holdUp = obstacle
			if !v.pullAll && v.applied != nil {
				// A restart need not wait for the edit.
				v.applied = v.applied.WithRestart(v.target.Restart)
			}
			return false
		}
	}
	v.applied, v.holdUp = v.target, status.Trouble{}
	v.fetchImages(ctx)
	return true
}

func (v *versions) retarget(declared podspec.Declaration, observed plan.Observed) {
	restart := declared.Restart.ID
	v.Ports.Forget(declared.UID)
	// Whoever edits a pod that cannot get its image expects a new try.
	v.dropFetches(func(_ images.Request, state images.State) bool { return state.Failing() })

	obeyed := slices.ContainsFunc(observed.Runs, func(run plan.Run) bool { return run.Restart == restart })
	obeyed = obeyed || (v.applied != nil && v.applied.Restart == restart)
	v.pullAll = declared.Restart.Pull && !obeyed

	v.target, v.accepted = podspec.NewVersion(declared.Pod, restart), map[string]bool{}
	if !v.pullAll {
		v.inheritImages(observed)
	}
	if v.applied != nil && v.applied.Restart == restart && equality.Semantic.DeepEqual(v.applied.Pod, declared.Pod) {
		v.applied = v.target
	}
}

// inheritImages keeps each unchanged container on the very image that it ran.
func (v *versions) inheritImages(observed plan.Observed) {
	for i := range v.target.Pod.Spec.Containers {
		name := v.target.Pod.Spec.Containers[i].Name
		hash := v.target.Hash(name)
		if v.applied != nil && v.applied.Hash(name) == hash {
			v.target.Images[name] = v.applied.Images[name]
		} else if runs := observed.RunsOf(name); len(runs) > 0 && runs[0].Hash == hash {
			v.target.Images[name] = runs[0].ImageID
		}
	}
}

// unpin forgets an image that someone deleted, so that its tag is looked up again.
func (v *versions) unpin(imageID string) {
	for _, version := range []*podspec.Version{v.applied, v.target} {
		if version != nil {
			maps.DeleteFunc(version.Images, func(_, pinned string) bool { return pinned == imageID })
		}
	}
}

// fetchImages pins the images that have arrived, and keeps exactly the missing
// ones being fetched.
func (v *versions) fetchImages(ctx context.Context) {
	states := map[images.Request]images.State{}
	for request, fetch := range v.fetches {
		states[request] = fetch.State()
	}
	missing := map[images.Request]bool{}
	for _, version := range []*podspec.Version{v.target, v.applied} {
		for _, spec := range unpinned(version) {
			request := v.request(version, spec)
			if id := states[request].ID; id != "" {
				version.Images[spec.Name] = id
				continue
			}
			missing[request] = true
			if _, begun := v.fetches[request]; !begun {
				v.beginFetch(ctx, request, spec.Name)
			}
		}
	}
	v.dropFetches(func(request images.Request, _ images.State) bool { return !missing[request] })
}

func unpinned(version *podspec.Version) []*corev1.Container {
	if version == nil {
		return nil
	}
	var specs []*corev1.Container
	for i := range version.Pod.Spec.Containers {
		if spec := &version.Pod.Spec.Containers[i]; version.Images[spec.Name] == "" {
			specs = append(specs, spec)
		}
	}
	return specs
}

func (v *versions) request(version *podspec.Version, spec *corev1.Container) images.Request {
	if v.pullAll && version == v.target && spec.ImagePullPolicy != corev1.PullNever {
		return images.Request{Image: spec.Image, Policy: corev1.PullAlways}
	}
	return images.Request{Image: spec.Image, Policy: spec.ImagePullPolicy}
}

func (v *versions) beginFetch(ctx context.Context, request images.Request, name string) {
	ctx, cancel := context.WithCancel(ctx)
	begun := v.Images.NewFetch(request, v.events.Container(name), v.wake)
	v.fetches[request] = fetch{Fetch: begun, cancel: cancel}
	v.tasks.Go(func() { begun.Run(ctx) })
}

func (v *versions) dropFetches(drop func(images.Request, images.State) bool) {
	for request, fetch := range v.fetches {
		if drop(request, fetch.State()) {
			fetch.cancel()
			delete(v.fetches, request)
		}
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
	pod := v.target.Pod
	for i := range pod.Spec.Containers {
		if _, err := v.dir.ReadyVolumes(pod, &pod.Spec.Containers[i]); err != nil {
			return status.Trouble{Reason: reasonMount, Message: err.Error(), Failing: true}
		}
	}
	live := observed.LiveSandbox()
	if live.ID == "" {
		return status.Trouble{}
	}
	if trouble := v.rehearse(ctx, identity, live); trouble.Failing {
		return trouble
	}
	if live.Hash != v.target.SandboxHash() {
		if err := v.Ports.ClaimForEdit(ctx, identity, podspec.HostPorts(pod)); errors.Is(err, ports.ErrTaken) {
			return status.Trouble{Reason: reasonPortTaken, Message: err.Error(), Failing: true}
		} else if err != nil {
			return blind(err)
		}
	}
	return status.Trouble{}
}

// rehearse creates each changed container, to learn whether the runtime takes
// it. The planner later removes these as containers that never started.
func (v *versions) rehearse(ctx context.Context, identity container.PodIdentity, live container.SandboxStatus) status.Trouble {
	for i := range v.target.Pod.Spec.Containers {
		name := v.target.Pod.Spec.Containers[i].Name
		if v.accepted[name] || v.applied == nil || v.applied.Hash(name) == v.target.Hash(name) {
			continue
		}
		op := &operation{pod: v.pod, identity: identity, version: v.target, imageID: v.target.Images[name], podIP: live.IP}
		op.Name, op.Sandbox, op.Meta = name, live.ID, container.Meta{Name: name, Hash: v.target.Hash(name), Image: v.target.Container(name).Image}
		trouble := op.create(ctx)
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

// fetching reports whether an image is on its way.
func (v *versions) fetching() bool {
	for _, fetch := range v.fetches {
		if !fetch.State().Failing() {
			return true
		}
	}
	return false
}

// polling reports whether the target waits for something that wakes nobody.
func (v *versions) polling() bool { return v.holdUp.Failing && len(unpinned(v.target)) == 0 }

func (v *versions) imageTrouble(version *podspec.Version, spec *corev1.Container) status.Trouble {
	fetch, begun := v.fetches[v.request(version, spec)]
	if !begun {
		return status.Trouble{}
	}
	state := fetch.State()
	return status.Trouble{Reason: state.Reason, Message: state.Message, Failing: state.Failing()}
}

// addImageTroubles notes, by container, what the applied version still waits for.
func (v *versions) addImageTroubles(troubles map[string]status.Trouble) {
	for _, spec := range unpinned(v.applied) {
		troubles[spec.Name] = v.imageTrouble(v.applied, spec)
	}
}
