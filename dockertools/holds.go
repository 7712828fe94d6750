package dockertools

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"

	"podagent/internal/runtimes/capabilities"
	"podagent/internal/runtimes/outcome"
)

// On the containerd image store, a build takes the tag from the image before
// it, which goes with its last name even while a container runs from it. A hold
// is a second name. The older store keeps such an image, and needs none.

const idPrefix = "sha256:"

// containerdStore is among the details of the storage driver.
var containerdStore = [2]string{"driver-type", "io.containerd.snapshotter.v1"}

var _ capabilities.ImageHolder = (*Runtime)(nil)

func (r *Runtime) holdRepository() string { return networkName(r.owner) + "-pinned" }

func (r *Runtime) isHold(tag string) bool { return strings.HasPrefix(tag, r.holdRepository()+":") }

// HoldImages implements capabilities.ImageHolder.
func (r *Runtime) HoldImages(ctx context.Context, ids []string) error {
	var all []image.Summary
	info, err := r.engine.info(ctx)
	if err == nil && slices.Contains(info.DriverStatus, containerdStore) {
		all, err = r.listImages(ctx, filters.Args{})
	}
	for _, found := range all {
		// One with no tag has none to lose, and would go when its hold ends.
		tagged := slices.ContainsFunc(found.RepoTags, func(tag string) bool { return tag != noTag })
		if tagged && slices.Contains(ids, found.ID) && !slices.ContainsFunc(found.RepoTags, r.isHold) {
			err = errors.Join(err, outcome.IgnoreNotFound(r.engine.change(ctx, func(ctx context.Context, docker *client.Client) error {
				return docker.ImageTag(ctx, found.ID, r.holdRepository()+":"+strings.TrimPrefix(found.ID, idPrefix))
			})))
		}
	}
	return outcome.Failed(err, "hold the pinned images")
}

// ReleaseImages implements capabilities.ImageHolder.
func (r *Runtime) ReleaseImages(ctx context.Context, keep []string) error {
	held, err := r.listImages(ctx, filters.NewArgs(filters.Arg("reference", r.holdRepository())))
	for _, found := range held {
		for _, tag := range found.RepoTags {
			if r.isHold(tag) && !slices.Contains(keep, found.ID) {
				err = errors.Join(err, outcome.IgnoreNotFound(r.engine.change(ctx, func(ctx context.Context, docker *client.Client) error {
					// Force takes only this name, and leaves an image that a container uses as an untagged one.
					_, err := docker.ImageRemove(ctx, tag, image.RemoveOptions{Force: true})
					return err
				})))
			}
		}
	}
	return outcome.Failed(err, "release the images that are no longer pinned")
}
