package volumes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/storage/volumes/fstree"
)

// Programs that reload their config watch for these names, which are Kubernetes'.
const (
	dataLink     = "..data"
	nextDataLink = "..data_tmp"
)

// Refresh swaps the projected files of a container that has been mounted,
// each volume at once. It leaves alone subPath mounts, volumes that r.Files
// does not name, and files that are unchanged. It also relabels the host paths
// that ask for it, since an edit to that effect replaces no container.
func (p *Pod) Refresh(r Request) error {
	uses, err := r.uses()
	if err != nil {
		return err
	}
	defer p.containers.lock(element(r.Container.Name))()
	for _, u := range uses {
		if u.volume.HostPath != nil && u.subPath != "" {
			p.labelUse(r, u, p.bindPath(r, u))
		} else if u.volume.HostPath != nil {
			p.labelUse(r, u, p.source(r, u))
		}
		if _, named := r.Files[u.volume.Name]; !named || u.subPath != "" || !exists(p.filesPath(r, u)) {
			continue
		}
		if _, failed := p.projectFiles(r, u, uses); failed != nil {
			err = errors.Join(err, fmt.Errorf("cannot update volume %q: %w", u.volume.Name, failed))
		}
	}
	return err
}

// filesPath goes by mount, since two mounts of one volume may have different mounts nested in them.
func (p *Pod) filesPath(r Request, u use) string {
	return p.containerPath(r.key(), "files", element(u.volume.Name)+"."+strconv.Itoa(u.index))
}

// projectFiles brings a volume's directory up to date. The directory itself stays, since it may be mounted.
func (p *Pod) projectFiles(r Request, u use, all []use) (string, error) {
	dir := p.filesPath(r, u)
	if r.DryRun && exists(filepath.Join(dir, dataLink)) {
		return dir, nil
	}
	set, err := r.filesOf(u)
	if err != nil {
		return "", err
	}
	if err := p.makePrivate(filepath.Dir(dir)); err != nil {
		return "", err
	}
	if err := set.makeDirs(dir, "."); err != nil {
		return "", err
	}
	current, err := os.Readlink(filepath.Join(dir, dataLink))
	if err != nil || filepath.Base(current) != current || !set.isIn(filepath.Join(dir, current)) {
		if current, err = swapIn(dir, set); err != nil {
			return "", err
		}
	}
	return dir, view{dir: dir, set: set, current: current, mountPoints: nestedIn(u, all)}.arrange(".")
}

// swapIn writes the files beside the old ones, and moves the data link over to them.
func swapIn(dir string, set fileSet) (string, error) {
	written, err := set.write(dir, time.Now().UTC().Format("..2006_01_02_15_04_05."))
	if err != nil {
		return "", err
	}
	name, link, next := filepath.Base(written), filepath.Join(dir, dataLink), filepath.Join(dir, nextDataLink)
	if info, err := os.Lstat(link); err == nil && info.IsDir() {
		// A copy that followed symlinks leaves this. If it stays, the rename fails.
		_ = fstree.RemoveAll(link)
	}
	if err = fstree.RemoveAll(next); err == nil {
		err = os.Symlink(name, next)
	}
	if err == nil {
		err = os.Rename(next, link)
	}
	if err != nil {
		return "", errors.Join(err, fstree.RemoveAll(written))
	}
	return name, nil
}

// view is the names that a container sees in a projected volume.
type view struct {
	dir     string
	set     fileSet
	current string
	// mountPoints are where other volumes are mounted inside this one. They and
	// the directories above them are real, since a swap would unmount what is below the data link.
	mountPoints []string
}

func nestedIn(outer use, all []use) []string {
	var nested []string
	for _, u := range all {
		if rest, ok := beneath(outer.target, u.target); ok {
			nested = append(nested, rest)
		}
	}
	return nested
}

// arrange links the names in one directory of the view to the data, and removes stale ones.
func (v view) arrange(at string) error {
	present, err := names(filepath.Join(v.dir, at))
	if err != nil {
		return err
	}
	wanted := map[string]bool{}
	want := func(path string) {
		if rest, ok := beneath(filepath.Join("/", at), "/"+path); ok {
			first, _, _ := strings.Cut(rest, "/")
			wanted[filepath.Join(at, first)] = true
		}
	}
	for path := range v.set.files {
		want(path)
	}
	for _, path := range v.mountPoints {
		want(path)
	}
	for name := range wanted {
		if err := v.place(name); err != nil {
			return err
		}
	}
	for _, name := range present {
		if name = filepath.Join(at, name); !wanted[name] && name != dataLink && name != v.current {
			err = errors.Join(err, fstree.RemoveAll(filepath.Join(v.dir, name)))
		}
	}
	return err
}

func (v view) place(name string) error {
	switch {
	case slices.Contains(v.mountPoints, name):
		return nil
	case slices.ContainsFunc(v.mountPoints, func(point string) bool { return within(name, point) }):
		if err := v.set.makeDirs(v.dir, name); err != nil {
			return err
		}
		return v.arrange(name)
	}
	link, target := filepath.Join(v.dir, name), strings.Repeat("../", strings.Count(name, "/"))+dataLink+"/"+name
	if found, _ := os.Readlink(link); found == target {
		return nil
	}
	if err := fstree.RemoveAll(link); err != nil {
		return err
	}
	return os.Symlink(target, link)
}

// makeMountPoints makes the places for mounts that lie inside projected
// volumes, which the runtime cannot do once those are mounted read-only.
func makeMountPoints(uses []use, mounts []container.Mount) error {
	for _, inner := range mounts {
		outer, found := enclosing(uses, inner.ContainerPath)
		if !found || !outer.projected() {
			continue
		}
		root := mounts[slices.IndexFunc(mounts, func(mount container.Mount) bool { return mount.ContainerPath == outer.target })].HostPath
		rest, _ := beneath(outer.target, inner.ContainerPath)
		info, err := os.Stat(inner.HostPath)
		if err == nil {
			err = makeDirs(filepath.Dir(filepath.Join(root, rest)))
		}
		if err == nil {
			err = makeMountPoint(filepath.Join(root, rest), info.IsDir())
		}
		if err != nil {
			return outer.fault(fmt.Errorf("cannot make a place for %q in it: %w", inner.ContainerPath, err))
		}
	}
	return nil
}

// enclosing returns the innermost mount that a container's path lies below.
func enclosing(uses []use, path string) (outer use, found bool) {
	for _, u := range uses {
		if _, ok := beneath(u.target, path); ok && len(u.target) > len(outer.target) {
			outer, found = u, true
		}
	}
	return outer, found
}

// copyFiles gives a subPath mount files of its own, which never change.
func (p *Pod) copyFiles(r Request, u use, all []use) (string, error) {
	whole, err := r.filesOf(u)
	if err != nil {
		return "", err
	}
	// A fixed name keeps the subPath, which may hold an expanded secret, out of the host path.
	const name = "content"
	set := whole.moved(u.subPath, name)
	for _, point := range nestedIn(u, all) {
		set.mountPoints = append(set.mountPoints, filepath.Join(name, point))
	}
	parent := p.runPath(r.key(), r.Attempt, strconv.Itoa(u.index))
	if err := p.makePrivate(parent); err != nil {
		return "", err
	}
	copies, err := names(parent)
	if err != nil {
		return "", err
	}
	var root string
	if at := slices.IndexFunc(copies, func(copied string) bool { return set.isIn(filepath.Join(parent, copied)) }); at >= 0 {
		root = filepath.Join(parent, copies[at])
	} else if root, err = set.write(parent, ""); err != nil {
		return "", err
	}
	if len(set.files) == 0 {
		// The source is optional and absent: Kubernetes mounts an empty directory.
		err = set.makeDirs(root, name)
	}
	return filepath.Join(root, name), err
}
