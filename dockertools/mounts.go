package dockertools

import (
	"fmt"

	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/internal/runtimes/anonvolumes"
)

// bind uses Mounts, which unlike Binds makes up no directory for a missing
// source. From API 1.44 a read-only one covers the mounts beneath it, where
// the kernel can; to insist on that would fail where it cannot.
func (b createRequest) bind(m container.Mount) {
	bound := mount.Mount{Type: mount.TypeBind, Source: m.HostPath, Target: m.ContainerPath, ReadOnly: m.ReadOnly}
	// None is left unsaid: Docker refuses a private mount of a path that holds its own data.
	switch m.Propagation {
	case corev1.MountPropagationHostToContainer:
		bound.BindOptions = &mount.BindOptions{Propagation: mount.PropagationRSlave}
	case corev1.MountPropagationBidirectional:
		bound.BindOptions = &mount.BindOptions{Propagation: mount.PropagationRShared}
	}
	b.host.Mounts = append(b.host.Mounts, bound)
}

// shadowsOf takes every volume for an anonymous one, since the agent asks only for binds.
func shadowsOf(mounts []dockercontainer.MountPoint) *anonvolumes.Shadows {
	var anonymous, binds []anonvolumes.Mount
	for _, m := range mounts {
		found := anonvolumes.Mount{HostPath: m.Source, ContainerPath: m.Destination, ReadOnly: !m.RW}
		switch m.Type {
		case mount.TypeVolume:
			anonymous = append(anonymous, found)
		case mount.TypeBind:
			binds = append(binds, found)
		default:
		}
	}
	return anonvolumes.Shadowing(anonymous, binds)
}

// addDevices mounts each node and allows its number. Docker's own device list
// makes a new node instead: for a privileged container it omits one that keeps
// its path, and lets the host's node of the same name win.
func (b createRequest) addDevices(devices []container.Device) error {
	for _, device := range devices {
		rule, err := deviceRule(device)
		if err != nil {
			return err
		}
		b.host.DeviceCgroupRules = append(b.host.DeviceCgroupRules, rule)
		b.bind(container.Mount{HostPath: device.HostPath, ContainerPath: device.ContainerPath, ReadOnly: device.ReadOnly})
	}
	return nil
}

func deviceRule(device container.Device) (string, error) {
	var node unix.Stat_t
	if err := unix.Stat(device.HostPath, &node); err != nil {
		return "", fmt.Errorf("cannot use the device %q: %w", device.HostPath, err)
	}
	kind, access := "c", "rw"
	switch node.Mode & unix.S_IFMT {
	case unix.S_IFCHR:
	case unix.S_IFBLK:
		kind = "b"
	default:
		return "", fmt.Errorf("cannot use the device %q: it is not a character or block device", device.HostPath)
	}
	if device.ReadOnly {
		access = "r"
	}
	return fmt.Sprintf("%s %d:%d %s", kind, unix.Major(node.Rdev), unix.Minor(node.Rdev), access), nil
}
