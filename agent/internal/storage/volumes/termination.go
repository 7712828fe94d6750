package volumes

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/storage/volumes/fstree"
)

const (
	terminationName = "termination-log"
	longestMessage  = 4096
	// earlierRunsKept covers the running and the last run during the dry run of the next.
	earlierRunsKept = 2
)

func (p *Pod) runPath(key Key, attempt int, name string) string {
	return p.containerPath(key, "runs", strconv.Itoa(attempt), name)
}

func (p *Pod) addTerminationFile(r Request, uses []use, mounts []container.Mount) ([]container.Mount, error) {
	target := path.Join("/", cmp.Or(r.Container.TerminationMessagePath, corev1.TerminationMessagePathDefault))
	// In a read-only volume, such as the host's /dev, the runtime could not make the mount point.
	if outer, _ := enclosing(uses, target); outer.readOnly || slices.ContainsFunc(uses, func(u use) bool { return u.target == target }) {
		return mounts, nil
	}
	file := p.runPath(r.key(), r.Attempt, terminationName)
	if err := p.makePrivate(filepath.Dir(file)); err != nil {
		return nil, err
	}
	if err := touch(file, 0o666); err != nil {
		return nil, err
	}
	mount := container.Mount{HostPath: file, ContainerPath: target}
	p.LabelFile(r, mount)
	return append(mounts, mount), nil
}

// pruneRuns deletes the files of old attempts. What it cannot delete, the next start or Sweep will.
func (p *Pod) pruneRuns(r Request) {
	if r.Attempt <= earlierRunsKept {
		return
	}
	runs, _ := names(p.containerPath(r.key(), "runs"))
	for _, run := range runs {
		if attempt, err := strconv.Atoi(run); err == nil && attempt < r.Attempt-earlierRunsKept {
			_ = fstree.RemoveAll(p.runPath(r.key(), attempt, ""))
		}
	}
}

// recycleRun gives an attempt the files of the one before it, so that a crashed
// container can be restarted on a full disk. It reports whether there were any.
func (p *Pod) recycleRun(r Request) bool {
	defer p.containers.lock(element(r.Container.Name))()
	earlier, own := p.runPath(r.key(), r.Attempt-1, ""), p.runPath(r.key(), r.Attempt, "")
	if r.DryRun || !exists(earlier) || fstree.RemoveAll(own) != nil || os.Rename(earlier, own) != nil {
		return false
	}
	err := os.Truncate(filepath.Join(own, terminationName), 0)
	return err == nil || errors.Is(err, fs.ErrNotExist)
}

// TerminationMessage returns the last 4096 bytes that a run wrote to its file, or "".
func (p *Pod) TerminationMessage(name, hash string, attempt int) string {
	file, err := os.OpenFile(p.runPath(Key{name, hash}, attempt, terminationName), os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	tail := make([]byte, min(info.Size(), longestMessage))
	n, _ := file.ReadAt(tail, info.Size()-int64(len(tail)))
	return string(tail[:n])
}
