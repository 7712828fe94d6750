package critools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/distribution/reference"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/internal/common/errclass"
	"podagent/internal/common/safetext"
	"podagent/internal/runtimes/outcome"
)

// ImageStatus implements container.Runtime.
func (r *Runtime) ImageStatus(ctx context.Context, ref string) (container.Image, error) {
	parsed, err := reference.ParseAnyReference(ref)
	if err != nil {
		return container.Image{}, fmt.Errorf("%q is not an image reference: %s", ref, safetext.Line(err.Error()))
	}
	// An ID goes as it came: CRI-O's have no "sha256:", and with one it looks for a name.
	name := ref
	// A name is sent in full, because a bare "db" would also be tried as the start of an ID.
	if named, ok := parsed.(reference.Named); ok {
		name = reference.TagNameOnly(named).String()
	}
	reply, err := r.images.ImageStatus(ctx, &runtimeapi.ImageStatusRequest{Image: &runtimeapi.ImageSpec{Image: name}, Verbose: true})
	found := reply.GetImage()
	if err != nil {
		return container.Image{}, outcome.Failed(err, "inspect image %s", ref)
	} else if found == nil {
		return container.Image{}, errclass.Errorf(container.ErrNotFound, "the runtime has no image %s", ref)
	}
	image := imageOf(found)
	image.Volumes = slices.Sorted(maps.Keys(detailsOf(reply.GetInfo()).ImageSpec.Config.Volumes))
	if image.User = found.GetUsername(); found.GetUid() != nil {
		image.User = strconv.FormatInt(found.GetUid().GetValue(), 10)
	}
	return image, nil
}

// imageOf spells tags as manifests do, without the default registry.
func imageOf(found *runtimeapi.Image) container.Image {
	image := container.Image{ID: found.GetId(), Size: int64(found.GetSize())}
	for _, tag := range found.GetRepoTags() {
		if named, err := reference.ParseNormalizedNamed(tag); err == nil {
			tag = reference.FamiliarString(named)
		}
		image.Tags = append(image.Tags, tag)
	}
	return image
}

// ListImages implements container.Runtime.
func (r *Runtime) ListImages(ctx context.Context) (images []container.Image, err error) {
	reply, err := r.images.ListImages(ctx, &runtimeapi.ListImagesRequest{})
	for _, found := range reply.GetImages() {
		images = append(images, imageOf(found))
	}
	return images, outcome.Failed(err, "list images")
}

// RemoveImage implements container.Runtime. It takes the image with all its
// tags. One in use is refused, which CRI would not do.
func (r *Runtime) RemoveImage(ctx context.Context, ref string) error {
	image, err := r.ImageStatus(ctx, ref)
	if err != nil {
		return err
	}
	all, err := r.listContainers(ctx, nil)
	for _, user := range all {
		if user.GetImageRef() == image.ID || user.GetImageId() == image.ID {
			err = fmt.Errorf("container %.12s uses it", user.GetId())
		}
	}
	if err == nil {
		_, err = r.images.RemoveImage(ctx, &runtimeapi.RemoveImageRequest{Image: &runtimeapi.ImageSpec{Image: image.ID}}, r.change())
	}
	return outcome.Failed(err, "remove image %s", ref)
}

// ImageDisk implements container.Runtime. CRI names the file system, but has no figure for the room on it.
func (r *Runtime) ImageDisk(ctx context.Context) (disk container.Disk, err error) {
	reply, err := r.images.ImageFsInfo(ctx, &runtimeapi.ImageFsInfoRequest{})
	if systems := reply.GetImageFilesystems(); len(systems) > 0 {
		disk, err = container.DiskAt(systems[0].GetFsId().GetMountpoint())
	} else if err == nil {
		err = errors.New("the runtime names none")
	}
	return disk, outcome.Failed(err, "measure the disk that holds the images")
}
