package fake

import (
	"cmp"
	"context"

	"podagent/agent/container"
)

const defaultDiskImages = 1000

// SetDiskSize gives the disk room for that many images. It holds nothing else.
func (r *Runtime) SetDiskSize(images int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.diskImages = images
}

// ImageDisk implements container.Runtime.
func (r *Runtime) ImageDisk(ctx context.Context) (container.Disk, error) {
	if err := r.enter(ctx, Call{Method: "ImageDisk"}); err != nil {
		return container.Disk{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	free := max(cmp.Or(r.diskImages, defaultDiskImages)-len(r.images), 0)
	return container.Disk{Used: uint64(len(r.images)) * imageSize, Available: uint64(free) * imageSize}, nil
}

// TagImage gives a local image a further tag.
func (r *Runtime) TagImage(id, ref string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.store(ref, id)
}
