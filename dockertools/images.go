package dockertools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"

	"podagent/agent/container"
	"podagent/internal/runtimes/outcome"
)

// noTag is the placeholder that an untagged image has before API 1.43.
const noTag = "<none>:<none>"

// ImageStatus implements container.Runtime.
func (r *Runtime) ImageStatus(ctx context.Context, ref string) (container.Image, error) {
	name, err := imageName(ref)
	if err != nil {
		return container.Image{}, err
	}
	found, err := ask(ctx, r.engine, func(ctx context.Context, docker *client.Client) (image.InspectResponse, error) {
		return docker.ImageInspect(ctx, name)
	})
	if err != nil {
		return container.Image{}, outcome.Failed(err, "inspect image %s", ref)
	}
	status := container.Image{ID: found.ID, Tags: slices.DeleteFunc(found.RepoTags, r.isHold), Size: found.Size}
	if found.Config != nil {
		status.User, _, _ = strings.Cut(found.Config.User, ":")
		status.Volumes = slices.Sorted(maps.Keys(found.Config.Volumes))
	}
	return status, nil
}

// ListImages implements container.Runtime.
func (r *Runtime) ListImages(ctx context.Context) ([]container.Image, error) {
	all, err := r.listImages(ctx, filters.Args{})
	if err != nil {
		return nil, outcome.Failed(err, "list images")
	}
	images := make([]container.Image, len(all))
	for i, found := range all {
		tags := slices.DeleteFunc(found.RepoTags, func(tag string) bool { return tag == noTag || r.isHold(tag) })
		images[i] = container.Image{ID: found.ID, Tags: tags, Size: found.Size}
	}
	return images, nil
}

func (r *Runtime) listImages(ctx context.Context, filter filters.Args) ([]image.Summary, error) {
	return ask(ctx, r.engine, func(ctx context.Context, docker *client.Client) ([]image.Summary, error) {
		return docker.ImageList(ctx, image.ListOptions{Filters: filter})
	})
}

// RemoveImage implements container.Runtime. An image in use is refused.
func (r *Runtime) RemoveImage(ctx context.Context, ref string) error {
	name, err := imageName(ref)
	if err != nil {
		return err
	}
	return outcome.Failed(r.engine.change(ctx, func(ctx context.Context, docker *client.Client) error {
		return removeImage(ctx, docker, name)
	}), "remove image %s", ref)
}

// removeImage lets an ID take all its tags along. Docker wants force for that,
// which would also override a stopped container.
func removeImage(ctx context.Context, docker *client.Client, name string) error {
	_, err := docker.ImageRemove(ctx, name, image.RemoveOptions{PruneChildren: true})
	if err == nil || !strings.Contains(err.Error(), "referenced in multiple repositories") {
		return err
	}
	users, err := docker.ContainerList(ctx, dockercontainer.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("ancestor", name))})
	if err != nil {
		return err
	}
	if len(users) > 0 {
		return fmt.Errorf("container %.12s uses it", users[0].ID)
	}
	_, err = docker.ImageRemove(ctx, name, image.RemoveOptions{PruneChildren: true, Force: true})
	return err
}

// ImageDisk implements container.Runtime. Docker names its data root, but has no figure for the room there.
func (r *Runtime) ImageDisk(ctx context.Context) (disk container.Disk, err error) {
	if r.SocketPath() == "" {
		return disk, errors.New("cannot measure the disk of an engine that is reached over the network")
	}
	info, err := r.engine.info(ctx)
	if err == nil {
		disk, err = container.DiskAt(info.DockerRootDir)
	}
	return disk, outcome.Failed(err, "measure Docker's disk")
}
