package setup

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"podagent/internal/common/errclass"
	"podagent/internal/host/statefile"
	"podagent/internal/runtimes/cni"
)

// link makes the agent's program a CNI plugin. A copy would miss its upgrades.
type link struct{ path, target string }

// missingLinks leaves any loopback plugin that works, and replaces a podagent that is another program.
func missingLinks(program string, dirs []string) (links []link) {
	// containerd takes the first that it finds.
	dir := dirs[max(0, slices.IndexFunc(dirs, func(dir string) bool { return cni.HasProgram([]string{dir}, cni.OwnPlugin) }))]
	if own := filepath.Join(dir, cni.OwnPlugin); !isSameFile(own, program) {
		links = append(links, link{own, program})
	}
	if !cni.HasProgram(dirs, cni.Loopback) {
		links = append(links, link{filepath.Join(dir, cni.Loopback), cni.OwnPlugin})
	}
	return links
}

func isSameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (l link) step() step {
	return step{title: fmt.Sprintf("link the CNI plugin %s to %s", l.path, l.target), do: func(context.Context) error { return l.write() }}
}

// write renames, so that a pod which starts meanwhile finds one plugin or the other.
func (l link) write() error {
	dir, fresh := filepath.Dir(l.path), l.path+".new"
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := errclass.Ignore(fs.ErrNotExist, os.Remove(fresh)); err != nil {
		return err
	}
	if err := os.Symlink(l.target, fresh); err != nil {
		return err
	}
	if err := os.Rename(fresh, l.path); err != nil {
		return err
	}
	return statefile.SyncDir(dir)
}
