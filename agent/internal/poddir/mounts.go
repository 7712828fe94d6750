package poddir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/podspec"
)

const hostsPath = "/etc/hosts"

// Mounts readies a container's volumes and the pod's hosts file, and returns
// what to mount.
func (d Dir) Mounts(pod *corev1.Pod, spec *corev1.Container, podIP string) ([]container.Mount, error) {
	sources, err := d.ReadyVolumes(pod, spec)
	if err != nil {
		return nil, err
	}
	var mounts []container.Mount
	for _, mount := range spec.VolumeMounts {
		mounts = append(mounts, container.Mount{HostPath: sources[mount.Name], ContainerPath: mount.MountPath, ReadOnly: mount.ReadOnly})
	}
	if slices.ContainsFunc(mounts, func(mount container.Mount) bool { return path.Clean(mount.ContainerPath) == hostsPath }) {
		return mounts, nil
	}
	if err := d.writeHosts(podspec.Hostname(pod), podIP); err != nil {
		return nil, fmt.Errorf("cannot write the pod's hosts file: %w", err)
	}
	return append(mounts, container.Mount{HostPath: d.join("hosts"), ContainerPath: hostsPath}), nil
}

// ReadyVolumes makes or checks the volumes that a container mounts, and
// returns their host paths by name.
func (d Dir) ReadyVolumes(pod *corev1.Pod, spec *corev1.Container) (map[string]string, error) {
	sources := map[string]string{}
	for _, volume := range podspec.MountedVolumes(pod, spec) {
		var err error
		switch {
		case volume.HostPath != nil:
			sources[volume.Name], err = volume.HostPath.Path, readyHostPath(volume.HostPath)
		case volume.EmptyDir != nil:
			sources[volume.Name], err = d.readyEmptyDir(volume.Name)
		default:
			err = errors.New("its type is not supported")
		}
		if err != nil {
			return nil, fmt.Errorf("cannot mount volume %q: %w", volume.Name, err)
		}
	}
	return sources, nil
}

// readyEmptyDir makes a directory that any user in a container can write to.
// On the host, its parents keep others out.
func (d Dir) readyEmptyDir(name string) (string, error) {
	dir := d.join("volumes", name)
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return "", err
	}
	switch err := os.Mkdir(dir, 0o777); {
	case errors.Is(err, fs.ErrExist):
		// The mode is the pod's now: databases tighten it and then insist on it.
		return dir, nil
	case err != nil:
		return "", err
	}
	return dir, os.Chmod(dir, 0o777)
}

func readyHostPath(source *corev1.HostPathVolumeSource) error {
	kind := corev1.HostPathUnset
	if source.Type != nil {
		kind = *source.Type
	}
	info, err := os.Stat(source.Path)
	switch {
	case errors.Is(err, fs.ErrPermission) && kind == corev1.HostPathUnset:
		// The runtime may be able to see what an unprivileged agent cannot.
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return createHostPath(source.Path, kind)
	case err != nil:
		return err
	}
	var fits bool
	switch kind {
	case corev1.HostPathUnset:
		fits = true
	case corev1.HostPathDirectory, corev1.HostPathDirectoryOrCreate:
		fits = info.IsDir()
	case corev1.HostPathFile, corev1.HostPathFileOrCreate:
		fits = info.Mode().IsRegular()
	case corev1.HostPathSocket:
		fits = info.Mode().Type() == fs.ModeSocket
	default:
	}
	if !fits {
		return fmt.Errorf("host path %s is not of type %s: correct the path or the type", source.Path, kind)
	}
	return nil
}

func createHostPath(hostPath string, kind corev1.HostPathType) error {
	switch kind {
	case corev1.HostPathUnset, corev1.HostPathDirectoryOrCreate:
		return os.MkdirAll(hostPath, 0o755)
	case corev1.HostPathFileOrCreate:
		file, err := os.OpenFile(hostPath, os.O_WRONLY|os.O_CREATE, 0o644)
		if err != nil {
			return err
		}
		return file.Close()
	default:
		return fmt.Errorf("host path %s (type %s) does not exist: create or mount it", hostPath, kind)
	}
}

// writeHosts changes the file in place, since a bind mount would not follow a rename.
func (d Dir) writeHosts(hostname, podIP string) error {
	content := "# Written by podagent.\n127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n"
	if podIP != "" {
		content += podIP + "\t" + hostname + "\n"
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(d.join("hosts"), os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(content); err == nil {
		err = errors.Join(file.Truncate(int64(len(content))), file.Chmod(0o644))
	}
	return errors.Join(err, file.Close())
}
