package fake

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"podagent/agent/container"
	"podagent/internal/common/errclass"
)

const imageSize = 4 << 20

// AddImage makes a local image and returns its ID. Calling it again moves the
// tag to a new image; the old one stays, under its ID.
func (r *Runtime) AddImage(ref string) (id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	id = "sha256:" + r.newID()
	r.store(ref, id)
	return id
}

// PublishImage makes a new image the one that PullImage fetches for ref.
func (r *Runtime) PublishImage(ref string) (id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	id = "sha256:" + r.newID()
	r.published[withTag(ref)] = id
	return id
}

// SetImageUser sets the user of the images, local and published, that ref
// names now. It panics if there is none.
func (r *Runtime) SetImageUser(ref, user string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	local, err := r.findImage(ref)
	if err == nil {
		r.users[local] = user
	}
	if published, ok := r.published[withTag(ref)]; ok {
		r.users[published] = user
	} else if err != nil {
		panic(err)
	}
}

// RequireLogin makes PullImage of ref fail without that login.
func (r *Runtime) RequireLogin(ref string, login container.Login) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logins[withTag(ref)] = login
}

func (m *machine) store(ref, id string) {
	if !slices.Contains(m.images, id) {
		m.images = append(m.images, id)
	}
	m.tags[withTag(ref)] = id
}

func withTag(ref string) string {
	if strings.Contains(path.Base(ref), ":") {
		return ref
	}
	return ref + ":latest"
}

func (m *machine) findImage(ref string) (id string, err error) {
	if slices.Contains(m.images, ref) {
		return ref, nil
	}
	if id, ok := m.tags[withTag(ref)]; ok {
		return id, nil
	}
	return "", errclass.Errorf(container.ErrNotFound, "no such image: %s", ref)
}

func (m *machine) describeImage(id string) container.Image {
	image := container.Image{ID: id, Size: imageSize}
	for tag, tagged := range m.tags {
		if tagged == id {
			image.Tags = append(image.Tags, tag)
		}
	}
	slices.Sort(image.Tags)
	return image
}

// ImageStatus implements container.Runtime.
func (r *Runtime) ImageStatus(ctx context.Context, ref string) (container.Image, error) {
	if err := r.enter(ctx, Call{Method: "ImageStatus", Name: ref}); err != nil {
		return container.Image{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	id, err := r.findImage(ref)
	if err != nil {
		return container.Image{}, err
	}
	image := r.describeImage(id)
	image.User, image.Volumes = r.users[id], r.volumes[id].declared()
	return image, nil
}

// ListImages implements container.Runtime.
func (r *Runtime) ListImages(ctx context.Context) ([]container.Image, error) {
	if err := r.enter(ctx, Call{Method: "ListImages"}); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var images []container.Image
	for _, id := range r.images {
		images = append(images, r.describeImage(id))
	}
	return images, nil
}

// PullImage implements container.Runtime.
func (r *Runtime) PullImage(ctx context.Context, ref string, login *container.Login, progress func(container.PullProgress)) error {
	if err := r.enter(ctx, Call{Method: "PullImage", Name: ref}); err != nil {
		return err
	}
	r.mu.Lock()
	id, ok := r.published[withTag(ref)]
	required, private := r.logins[withTag(ref)]
	r.mu.Unlock()
	if private && (login == nil || *login != required) {
		return fmt.Errorf("cannot pull %s: unauthorized: authentication required", ref)
	}
	if !ok {
		return errclass.Errorf(container.ErrNotFound, "cannot pull %s: the registry has no such image", ref)
	}
	if progress != nil {
		progress(container.PullProgress{Done: imageSize / 2, Total: imageSize})
		progress(container.PullProgress{Done: imageSize, Total: imageSize})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.store(ref, id)
	return nil
}

// RemoveImage implements container.Runtime.
func (r *Runtime) RemoveImage(ctx context.Context, ref string) error {
	if err := r.enter(ctx, Call{Method: "RemoveImage", Name: ref}); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	id, err := r.findImage(ref)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(r.instances, func(i *instance) bool { return i.status.ImageID == id }) {
		return fmt.Errorf("cannot remove image %s: a container uses it", ref)
	}
	r.deleteImage(id)
	return nil
}

// DeleteImage takes an image away even from the containers that use it.
func (r *Runtime) DeleteImage(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deleteImage(id)
}

func (r *Runtime) deleteImage(id string) {
	r.images = slices.DeleteFunc(r.images, func(other string) bool { return other == id })
	maps.DeleteFunc(r.tags, func(_, tagged string) bool { return tagged == id })
}
