package volumes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podagent/agent/internal/reason"
	"podagent/agent/internal/storage/volumes/fstree"
)

func inMemory(volume *corev1.Volume) bool {
	return volume.EmptyDir != nil && volume.EmptyDir.Medium == corev1.StorageMediumMemory
}

// makeEmptyDir makes a directory that any user in a container can write to.
// Its mode is then the pod's: databases tighten it and insist on that.
func (p *Pod) makeEmptyDir(dir string) error {
	if err := p.makePrivate(filepath.Dir(dir)); err != nil {
		return err
	}
	return makeDir(dir, 0o777)
}

func (p *Pod) checkMemory(r Request, u use) error {
	if !p.host.capable(unix.CAP_SYS_ADMIN) {
		return errors.New("an emptyDir in memory needs the privilege to mount: run the agent as root, or leave out medium")
	}
	if err := checkMountsAreSeen(p.dir); err != nil {
		return err
	}
	limit := u.volume.EmptyDir.SizeLimit
	if !r.DryRun || limit == nil || limit.Sign() <= 0 {
		return nil
	}
	if _, used, err := tmpfsUsage(p.source(r, u)); err == nil && used > wholePages(limit.Value()) {
		return fmt.Errorf("it holds %d bytes, more than the new sizeLimit of %s: raise the limit, or delete files", used, limit)
	}
	return nil
}

// tmpfsUsage gives zeroes if nothing is mounted at dir.
func tmpfsUsage(dir string) (size, used int64, err error) {
	if mounted, err := fstree.IsMountPoint(dir); err != nil || !mounted {
		return 0, 0, err
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, 0, err
	}
	page := int64(os.Getpagesize())
	return int64(stat.Blocks) * page, int64(stat.Blocks-stat.Bfree) * page, nil
}

func wholePages(size int64) int64 {
	page := int64(os.Getpagesize())
	return (min(size, 1<<62) + page - 1) / page * page
}

// readyMemory mounts or resizes a tmpfs. Its path is not that of an emptyDir
// on disk, so an edit of the medium covers nothing up.
func (p *Pod) readyMemory(r Request, u use) error {
	dir, mark := p.source(r, u), p.containerPath(r.key(), "memory", element(u.volume.Name))
	if err := errors.Join(p.makeEmptyDir(dir), p.makePrivate(filepath.Dir(mark)), touch(mark, 0o600)); err != nil {
		return err
	}
	want, err := memorySize(r.Pod, u.volume.EmptyDir)
	if err != nil {
		return err
	}
	size, _, err := tmpfsUsage(dir)
	switch {
	case err != nil:
		return err
	case size == 0:
		if err := mountTmpfs(dir, 0, fmt.Sprintf("mode=0777,size=%d", want)); err != nil {
			return fmt.Errorf("cannot mount a tmpfs: %w", err)
		}
		if err := fstree.RemoveAll(p.groupNote(u.volume.Name)); err != nil {
			return err
		}
	case size != want && !r.DryRun:
		// The old version is stopped by now, so a refusal would leave nothing running.
		if err := mountTmpfs(dir, unix.MS_REMOUNT, fmt.Sprintf("size=%d", want)); err != nil {
			p.warn(reason.VolumeResizeFailed, fmt.Sprintf("volume %q keeps its size of %d bytes, and may hold more than the %d asked for: %v", u.volume.Name, size, want, err))
		}
	}
	if u.propagation != "" {
		return unix.Mount("", dir, "", unix.MS_SHARED, "")
	}
	return nil
}

// mountTmpfs keeps the contents out of swap where the kernel can.
func mountTmpfs(dir string, flags uintptr, options string) error {
	err := unix.Mount("tmpfs", dir, "tmpfs", flags, options+",noswap")
	if errors.Is(err, unix.EINVAL) {
		err = unix.Mount("tmpfs", dir, "tmpfs", flags, options)
	}
	return err
}

// memorySize is the least of the machine's memory, the pod's limit and the volume's.
func memorySize(pod *corev1.Pod, source *corev1.EmptyDirVolumeSource) (int64, error) {
	var machine unix.Sysinfo_t
	if err := unix.Sysinfo(&machine); err != nil {
		return 0, fmt.Errorf("cannot read the size of the machine's memory: %w", err)
	}
	size := int64(machine.Totalram) * int64(machine.Unit)
	if limit := podMemoryLimit(pod); limit > 0 {
		size = min(size, limit)
	}
	if source.SizeLimit != nil && source.SizeLimit.Value() > 0 {
		size = min(size, source.SizeLimit.Value())
	}
	return wholePages(size), nil
}

// podMemoryLimit is the most that the containers may use at one time, or 0 if one has no limit.
func podMemoryLimit(pod *corev1.Pod) int64 {
	var lasting, peak int64
	for i, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		limit := spec.Resources.Limits.Memory().Value()
		if limit <= 0 {
			return 0
		}
		peak = max(peak, lasting+limit)
		if i >= len(pod.Spec.InitContainers) || ptr.Deref(spec.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			lasting += limit
		}
	}
	return peak
}
