package worker

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/images"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/status"
	"podagent/manifests"
)

type fetch struct {
	*images.Fetch
	cancel context.CancelFunc
}

// inheritImages keeps each container whose spec is unchanged on the very image that it ran.
func (v *versions) inheritImages(observed plan.Observed) {
	for _, member := range v.target.Members {
		name := member.Name
		hash := v.target.Hash(name)
		if v.applied != nil && v.applied.SpecHash(name) == v.target.SpecHash(name) {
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
				v.beginFetch(ctx, version, request, spec.Name)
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
	for _, member := range version.Members {
		if version.Images[member.Name] == "" {
			specs = append(specs, member.Container)
		}
	}
	return specs
}

func (v *versions) request(version *podspec.Version, spec *corev1.Container) images.Request {
	request := images.Request{Image: spec.Image, Policy: spec.ImagePullPolicy}
	if v.pullAll && version == v.target && spec.ImagePullPolicy != corev1.PullNever {
		request.Policy = corev1.PullAlways
	}
	secrets, _ := pullSecrets(version)
	for _, secret := range secrets {
		request.Secrets += secret.Digest
	}
	return request
}

func pullSecrets(version *podspec.Version) (found []*podspec.Data, absent []manifests.Key) {
	for _, named := range version.Pod.Spec.ImagePullSecrets {
		key := manifests.Key{Kind: manifests.KindSecret, Namespace: version.Pod.Namespace, Name: named.Name}
		if data := version.Config.Find(key); data != nil {
			found = append(found, data)
		} else {
			absent = append(absent, key)
		}
	}
	return found, absent
}

func (v *versions) beginFetch(ctx context.Context, version *podspec.Version, request images.Request, name string) {
	secrets, absent := pullSecrets(version)
	for _, key := range absent {
		v.events.Warningf("FailedToRetrieveImagePullSecret", "%s is not declared, so images are pulled without it", key)
	}
	var logins []container.Login
	for _, secret := range secrets {
		logins = append(logins, images.Logins(secret.Secret, request.Image)...)
	}
	ctx, cancel := context.WithCancel(ctx)
	begun := v.Images.NewFetch(request, logins, v.events.Container(name), v.wake)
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

// fetching reports whether an image is on its way.
func (v *versions) fetching() bool {
	for _, fetch := range v.fetches {
		if !fetch.State().Failing() {
			return true
		}
	}
	return false
}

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
