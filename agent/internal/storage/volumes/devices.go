package volumes

import (
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/pod/podspec"
)

// DeviceMount is a mount that gives a container a device node, or may.
type DeviceMount struct{ HostPath, ContainerPath string }

// DeviceMounts lists a container's devices, with the host paths in /dev that have no type.
func DeviceMounts(pod *corev1.Pod, spec *corev1.Container) []DeviceMount {
	uses, _ := Request{Pod: pod, Container: spec}.uses()
	var mounts []DeviceMount
	for _, u := range uses {
		source := u.volume.HostPath
		if source == nil {
			continue
		}
		if _, inDev := beneath("/dev", filepath.Clean(source.Path)); isDevice(u.volume) || (inDev && typeOf(source) == corev1.HostPathUnset && u.subPath == "") {
			mounts = append(mounts, DeviceMount{HostPath: source.Path, ContainerPath: u.target})
		}
	}
	return mounts
}

// OnHost returns the node that the host path leads to now.
func (m DeviceMount) OnHost() (node podspec.DeviceNode, present bool) {
	node, _, present = deviceAt(m.HostPath)
	return node, present
}

// Deleted reports whether the node that process pid has at the path is gone from
// the host. Only this tells a successor with the same inode, as a pty has. It is
// not known if the agent cannot see the process.
func (m DeviceMount) Deleted(pid int) (deleted, known bool) {
	_, deleted, known = deviceAt(filepath.Join("/proc", strconv.Itoa(pid), "root", m.ContainerPath))
	return deleted, known
}

func deviceAt(path string) (node podspec.DeviceNode, deleted, isDevice bool) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil || (stat.Mode&unix.S_IFMT != unix.S_IFCHR && stat.Mode&unix.S_IFMT != unix.S_IFBLK) {
		return podspec.DeviceNode{}, false, false
	}
	return podspec.DeviceNode{Number: stat.Rdev, Inode: stat.Ino}, stat.Nlink == 0, true
}
