package critools

import (
	"context"
	"errors"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
)

// ImageDisk implements container.Runtime. CRI names the file system, but has no figure for the room on it.
func (r *Runtime) ImageDisk(ctx context.Context) (disk container.Disk, err error) {
	reply, err := r.images.ImageFsInfo(ctx, &runtimeapi.ImageFsInfoRequest{})
	if systems := reply.GetImageFilesystems(); len(systems) > 0 {
		disk, err = container.DiskAt(systems[0].GetFsId().GetMountpoint())
	} else if err == nil {
		err = errors.New("the runtime names none")
	}
	return disk, failed(err, "measure the disk that holds the images")
}
