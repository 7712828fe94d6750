package dockertools

import (
	"context"
	"errors"
	"fmt"
	"strings"

	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"

	"podagent/agent/container"
)

// ImageDisk implements container.Runtime. Docker names its data root, but has no figure for the room there.
func (r *Runtime) ImageDisk(ctx context.Context) (disk container.Disk, err error) {
	if r.SocketPath() == "" {
		return disk, errors.New("cannot measure the disk of an engine that is reached over the network")
	}
	var root string
	err = r.engine.query(ctx, func(ctx context.Context, docker *client.Client) error {
		info, err := docker.Info(ctx)
		root = info.DockerRootDir
		return err
	})
	if err == nil {
		disk, err = container.DiskAt(root)
	}
	return disk, failed(err, "measure Docker's disk")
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
