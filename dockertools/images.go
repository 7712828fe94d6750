package dockertools

import (
	"context"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"

	"podagent/agent/container"
)

// ImageStatus implements container.Runtime.
func (r *Runtime) ImageStatus(ctx context.Context, ref string) (container.Image, error) {
	name, err := imageName(ref)
	if err != nil {
		return container.Image{}, err
	}
	var found image.InspectResponse
	err = r.engine.query(ctx, func(ctx context.Context, docker *client.Client) (err error) {
		found, err = docker.ImageInspect(ctx, name)
		return err
	})
	if err != nil {
		return container.Image{}, failed(err, "inspect image %s", ref)
	}
	status := container.Image{ID: found.ID, Tags: found.RepoTags, Size: found.Size}
	if found.Config != nil {
		status.User, _, _ = strings.Cut(found.Config.User, ":")
	}
	return status, nil
}

// ListImages implements container.Runtime.
func (r *Runtime) ListImages(ctx context.Context) ([]container.Image, error) {
	var all []image.Summary
	err := r.engine.query(ctx, func(ctx context.Context, docker *client.Client) (err error) {
		all, err = docker.ImageList(ctx, image.ListOptions{})
		return err
	})
	if err != nil {
		return nil, failed(err, "list images")
	}
	images := make([]container.Image, len(all))
	for i, found := range all {
		// Before API 1.43 an untagged image has this placeholder.
		tags := slices.DeleteFunc(found.RepoTags, func(tag string) bool { return tag == "<none>:<none>" })
		images[i] = container.Image{ID: found.ID, Tags: tags, Size: found.Size}
	}
	return images, nil
}

// RemoveImage implements container.Runtime. An image in use is refused.
func (r *Runtime) RemoveImage(ctx context.Context, ref string) error {
	name, err := imageName(ref)
	if err != nil {
		return err
	}
	return failed(r.engine.change(ctx, func(ctx context.Context, docker *client.Client) error {
		return removeImage(ctx, docker, name)
	}), "remove image %s", ref)
}
