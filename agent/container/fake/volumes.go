package fake

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"podagent/agent/container"
	"podagent/internal/runtimes/anonvolumes"
)

// ImageVolumes describes the VOLUME instructions of an image.
type ImageVolumes struct {
	Paths []string
	// Dir is a real directory, in which the anonymous volumes are made.
	Dir string
	// Untold keeps them out of every status, so that the caller acts as one who does not look.
	Untold bool
	// Seed, unless nil, fills a new anonymous volume from the image.
	Seed func(dir string) error
}

func (v ImageVolumes) declared() []string {
	if v.Untold {
		return nil
	}
	return v.Paths
}

// SetImageVolumes applies to the local image that ref names now. It panics if there is none.
func (r *Runtime) SetImageVolumes(ref string, volumes ImageVolumes) {
	r.mu.Lock()
	defer r.mu.Unlock()
	id, err := r.findImage(ref)
	if err != nil {
		panic(err)
	}
	r.volumes[id] = volumes
}

func (i *instance) makeAnonymousVolumes() (err error) {
	volumes := i.owner.volumes[i.status.ImageID]
	var anonymous, binds []anonvolumes.Mount
	for _, m := range i.config.Mounts {
		binds = append(binds, anonvolumes.Mount{HostPath: m.HostPath, ContainerPath: m.ContainerPath, ReadOnly: m.ReadOnly})
	}
	for n, target := range volumes.Paths {
		if slices.ContainsFunc(i.config.Mounts, func(m container.Mount) bool { return m.ContainerPath == path.Clean(target) }) {
			continue
		}
		dir := filepath.Join(volumes.Dir, string(i.status.ID), strconv.Itoa(n))
		if err = errors.Join(err, os.MkdirAll(dir, 0o755)); volumes.Seed != nil {
			err = errors.Join(err, volumes.Seed(dir))
		}
		anonymous = append(anonymous, anonvolumes.Mount{HostPath: dir, ContainerPath: target})
	}
	i.status.Anonymous = anonvolumes.Shadowing(anonymous, binds)
	return err
}

func (i *instance) removeAnonymousVolumes() {
	if dir := i.owner.volumes[i.status.ImageID].Dir; dir != "" {
		_ = os.RemoveAll(filepath.Join(dir, string(i.status.ID)))
	}
}
