package testkit

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// RemoveTree unmounts all that is in dir and deletes it. It is kept if a mount
// remains, since deleting would reach through a bind mount.
func RemoveTree(dir string) error {
	if err := unmountAll(dir); err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

// MountsUnder lists the mount points at and beneath dir.
func MountsUnder(dir string) ([]string, error) {
	mounts, err := mountinfo.GetMounts(mountinfo.PrefixFilter(dir))
	var points []string
	for _, mount := range mounts {
		points = append(points, mount.Mountpoint)
	}
	return points, err
}

// unmountAll goes round while it makes progress, as one mount may hide another.
func unmountAll(dir string) error {
	for {
		points, err := MountsUnder(dir)
		if err != nil || len(points) == 0 {
			return err
		}
		var failures []error
		for _, point := range slices.Backward(points) {
			if err := unix.Unmount(point, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); err != nil {
				failures = append(failures, fmt.Errorf("cannot unmount %s: %w", point, err))
			}
		}
		if len(failures) == len(points) {
			return errors.Join(failures...)
		}
	}
}
