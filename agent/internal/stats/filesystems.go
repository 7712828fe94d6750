package stats

import (
	"slices"
	"sync"
	"time"

	"github.com/google/cadvisor/lib/fs"
	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// statfsPatience is how long a filesystem gets to answer before it is left out.
const statfsPatience = 500 * time.Millisecond

// filesystems measures mounts without waiting long for any. cAdvisor's own
// plug-ins stat a mount point with no timeout, and strand one more thread
// each time that they meet a hung one.
type filesystems struct {
	statfs func(path string, result *unix.Statfs_t) error

	mu sync.Mutex
	// pending holds the one call that each mount point may have under way.
	pending map[string]*statfsCall
}

type statfsCall struct {
	deadline time.Time
	done     chan struct{}
	result   unix.Statfs_t
	err      error
}

// skipUnlessLocal keeps the root, and filesystems of kinds that live on a disk.
// Network and FUSE mounts are never touched.
func skipUnlessLocal(mount *mountinfo.Info) (skip, stop bool) {
	switch mount.FSType {
	case "ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "bcachefs", "f2fs", "jfs", "ubifs", "jffs2", "vfat", "exfat", "ntfs3":
		return false, false
	case "overlay", "squashfs", "erofs":
		return mount.Mountpoint != "/", false
	}
	return true, false
}

// localFilesystems lists each device once, however often it is mounted.
func (h *host) localFilesystems() ([]fs.Fs, error) {
	mounts, err := h.mounts(skipUnlessLocal)
	if err != nil {
		return nil, err
	}
	var devices []*mountinfo.Info
	var calls []*statfsCall
	for _, mount := range mounts {
		if !slices.ContainsFunc(devices, func(seen *mountinfo.Info) bool { return seen.Source == mount.Source }) {
			devices = append(devices, mount)
			calls = append(calls, h.filesystems.start(h.path(mount.Mountpoint)))
		}
	}
	var found []fs.Fs
	for i, mount := range devices {
		if calls[i].succeeds() {
			found = append(found, calls[i].filesystem(mount))
		}
	}
	return found, nil
}

// filesystem has the sizes from a call that succeeded.
func (c *statfsCall) filesystem(mount *mountinfo.Info) fs.Fs {
	block := uint64(c.result.Frsize)
	found := fs.Fs{
		DeviceInfo: fs.DeviceInfo{Device: mount.Source, Major: uint(mount.Major), Minor: uint(mount.Minor)}, Type: fs.FsType(mount.FSType),
		Capacity: c.result.Blocks * block, Free: c.result.Bfree * block, Available: c.result.Bavail * block, InodesFree: new(c.result.Ffree),
	}
	if c.result.Files > 0 {
		found.Inodes = new(c.result.Files)
	}
	return found
}

func (f *filesystems) start(path string) *statfsCall {
	f.mu.Lock()
	defer f.mu.Unlock()
	if call := f.pending[path]; call != nil {
		return call
	}
	call := &statfsCall{deadline: time.Now().Add(statfsPatience), done: make(chan struct{})}
	f.pending[path] = call
	go func() {
		call.err = f.statfs(path, &call.result)
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.pending, path)
		close(call.done)
	}()
	return call
}

func (c *statfsCall) succeeds() bool {
	select {
	case <-c.done:
	case <-time.After(time.Until(c.deadline)):
	}
	// Both cases are ready when the wait for another mount used up the time.
	select {
	case <-c.done:
		return c.err == nil
	default:
		return false
	}
}
