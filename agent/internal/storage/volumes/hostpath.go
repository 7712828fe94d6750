package volumes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podagent/agent/internal/reason"
)

func typeOf(source *corev1.HostPathVolumeSource) corev1.HostPathType {
	return ptr.Deref(source.Type, corev1.HostPathUnset)
}

func isDevice(volume *corev1.Volume) bool {
	return volume.HostPath != nil && (typeOf(volume.HostPath) == corev1.HostPathCharDev || typeOf(volume.HostPath) == corev1.HostPathBlockDev)
}

func makesDirectory(kind corev1.HostPathType) bool {
	return kind == corev1.HostPathUnset || kind == corev1.HostPathDirectoryOrCreate
}

func fits(kind corev1.HostPathType, mode fs.FileMode) bool {
	switch kind {
	case corev1.HostPathUnset:
		return true
	case corev1.HostPathDirectory, corev1.HostPathDirectoryOrCreate:
		return mode.IsDir()
	case corev1.HostPathFile, corev1.HostPathFileOrCreate:
		return mode.IsRegular()
	case corev1.HostPathSocket:
		return mode.Type() == fs.ModeSocket
	case corev1.HostPathCharDev:
		return mode.Type() == fs.ModeDevice|fs.ModeCharDevice
	case corev1.HostPathBlockDev:
		return mode.Type() == fs.ModeDevice
	default:
		return false
	}
}

func (h host) checkHostPath(pod *corev1.Pod, source *corev1.HostPathVolumeSource) error {
	kind := typeOf(source)
	if !filepath.IsAbs(source.Path) {
		return fmt.Errorf("host path %q must be absolute", source.Path)
	}
	info, err := os.Stat(source.Path)
	switch {
	case errors.Is(err, fs.ErrPermission) && kind == corev1.HostPathUnset:
		// The runtime may be able to see what an unprivileged agent cannot.
		return nil
	case errors.Is(err, fs.ErrNotExist):
		err = checkCreatable(pod, filepath.Clean(source.Path), kind)
	case err == nil && !fits(kind, info.Mode()):
		err = fmt.Errorf("host path %q is not of type %s: correct the path or the type", source.Path, kind)
	}
	if err != nil {
		return err
	}
	return h.checkDiskMounted(source.Path)
}

func checkCreatable(pod *corev1.Pod, path string, kind corev1.HostPathType) error {
	if !makesDirectory(kind) && kind != corev1.HostPathFileOrCreate {
		return fmt.Errorf("host path %q (type %s) does not exist and is waited for: create, mount or plug it in", path, kind)
	}
	for at := path; at != "/"; at = filepath.Dir(at) {
		if _, err := os.Stat(at); err == nil {
			break
		}
		if target, err := os.Readlink(at); err == nil {
			return fmt.Errorf("host path %q links to %q, which does not exist and is waited for: create or mount it", at, target)
		}
	}
	parent := filepath.Dir(path)
	if _, err := os.Stat(parent); err == nil || makesDirectory(kind) {
		return nil
	}
	if slices.ContainsFunc(pod.Spec.Volumes, func(other corev1.Volume) bool {
		return other.HostPath != nil && makesDirectory(typeOf(other.HostPath)) && within(parent, filepath.Clean(other.HostPath.Path))
	}) {
		return nil
	}
	return fmt.Errorf("the directory of host path %q does not exist and is waited for: type %s makes only the file", path, kind)
}

// makeHostPath makes a missing path that has passed checkHostPath.
func (p *Pod) makeHostPath(volume *corev1.Volume) error {
	path, kind := filepath.Clean(volume.HostPath.Path), typeOf(volume.HostPath)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	switch kind {
	case corev1.HostPathUnset:
		if err := makeDirs(path); err != nil {
			return err
		}
		p.warn(reason.HostPathCreated, fmt.Sprintf("host path %q of volume %q did not exist, so an empty directory was made: "+
			"set type Directory to wait for it instead, or DirectoryOrCreate if this is meant", path, volume.Name))
		return nil
	case corev1.HostPathDirectoryOrCreate:
		return makeDirs(path)
	case corev1.HostPathFileOrCreate:
		if err := makeDirs(filepath.Dir(path)); err != nil {
			return err
		}
		return touch(path, 0o644)
	default:
		return fmt.Errorf("host path %q has just gone, and is waited for", path)
	}
}

// makeDirs is MkdirAll with mode 0755 whatever the umask.
func makeDirs(path string) error {
	err := makeDir(path, 0o755)
	if errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path) {
		if err = makeDirs(filepath.Dir(path)); err == nil {
			err = makeDir(path, 0o755)
		}
	}
	return err
}
