package volumes

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/storage/volumes/fstree"
)

// fileSet is what one directory of projected files should hold.
type fileSet struct {
	files map[string]podspec.File
	group int
	// mountPoints are paths at which isIn accepts anything.
	mountPoints []string
}

// filesOf returns the files that a mount shows: with a subPath, only those at or below it.
func (r Request) filesOf(u use) (fileSet, error) {
	set := fileSet{files: map[string]podspec.File{}, group: r.fsGroup(u)}
	for _, file := range r.Files[u.volume.Name] {
		if !filepath.IsLocal(file.Path) || filepath.Clean(file.Path) != file.Path || file.Path == "." || strings.HasPrefix(file.Path, "..") {
			return fileSet{}, fmt.Errorf("%q is not a valid path for a file in it", file.Path)
		}
		if file.Mode &= fs.ModePerm; set.group != noGroup {
			file.Mode |= 0o440
		}
		if u.subPath == "" || within(u.subPath, file.Path) {
			set.files[file.Path] = file
		}
	}
	for path := range set.files {
		for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
			if _, clash := set.files[dir]; clash {
				return fileSet{}, fmt.Errorf("%q is both a file and a directory in it: rename one", dir)
			}
		}
	}
	if u.subPath != "" && len(set.files) == 0 && !optional(u.volume) {
		return fileSet{}, fmt.Errorf("%s names no file in it: use one of its keys, or the path of one of its items", r.describeSubPath(u))
	}
	return set, nil
}

// optional reports whether files may be missing from a volume.
func optional(volume *corev1.Volume) bool {
	set := func(flag *bool) bool { return flag != nil && *flag }
	switch {
	case volume.ConfigMap != nil:
		return set(volume.ConfigMap.Optional)
	case volume.Secret != nil:
		return set(volume.Secret.Optional)
	case volume.Projected != nil:
		return slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool {
			return (source.ConfigMap != nil && set(source.ConfigMap.Optional)) || (source.Secret != nil && set(source.Secret.Optional))
		})
	default:
		return false
	}
}

func (s fileSet) dirMode() fs.FileMode {
	if s.group == noGroup {
		return fs.ModeDir | 0o755
	}
	return fs.ModeDir | fs.ModeSetgid | 0o755
}

func (s fileSet) hasMode(info fs.FileInfo, mode fs.FileMode) bool {
	return info.Mode() == mode && (s.group == noGroup || int(info.Sys().(*syscall.Stat_t).Gid) == s.group)
}

func (s fileSet) setMode(path string, mode fs.FileMode) error {
	if s.group != noGroup {
		if err := os.Lchown(path, -1, s.group); err != nil {
			return err
		}
	}
	return os.Chmod(path, mode)
}

// makeDirs makes dir, given as a path below root, and those above it.
func (s fileSet) makeDirs(root, dir string) error {
	path := filepath.Join(root, dir)
	info, err := os.Lstat(path)
	if err == nil && s.hasMode(info, s.dirMode()) {
		return nil
	}
	if dir != "." {
		if err := s.makeDirs(root, filepath.Dir(dir)); err != nil {
			return err
		}
	}
	if err == nil && !info.IsDir() {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return s.setMode(path, s.dirMode())
}

// write puts the files in a new directory in parent. Nothing is synced: what a
// power cut damages is found by isIn before a container is started again.
func (s fileSet) write(parent, prefix string) (string, error) {
	root, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return "", err
	}
	if err := s.fill(root); err != nil {
		return "", errors.Join(err, fstree.RemoveAll(root))
	}
	return root, nil
}

func (s fileSet) fill(root string) error {
	if err := s.makeDirs(root, "."); err != nil {
		return err
	}
	for name, file := range s.files {
		path := filepath.Join(root, name)
		if err := s.makeDirs(root, filepath.Dir(name)); err != nil {
			return err
		}
		if err := os.WriteFile(path, file.Data, 0o600); err != nil {
			return err
		}
		if err := s.setMode(path, file.Mode); err != nil {
			return err
		}
	}
	return nil
}

// isIn reports whether root holds exactly these files.
func (s fileSet) isIn(root string) bool {
	errDiffers, found := errors.New("differs"), 0
	err := filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || s.hasMode(info, s.dirMode()) {
			return err
		}
		name, _ := beneath(root, path)
		file, wanted := s.files[name]
		if !wanted && slices.Contains(s.mountPoints, name) {
			return nil
		}
		if !wanted || !s.hasMode(info, file.Mode) || info.Size() != int64(len(file.Data)) {
			return errDiffers
		}
		if data, err := readOwn(path, file.Mode); err != nil || !bytes.Equal(data, file.Data) {
			return errDiffers
		}
		found++
		return nil
	})
	return err == nil && found == len(s.files)
}

// readOwn also reads a file whose mode shuts out its owner, for an agent that is not root.
func readOwn(path string, mode fs.FileMode) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrPermission) && os.Chmod(path, mode|0o400) == nil {
		data, err = os.ReadFile(path)
		err = errors.Join(err, os.Chmod(path, mode))
	}
	return data, err
}

// moved returns the set with from, which all its paths begin with, replaced by to.
func (s fileSet) moved(from, to string) fileSet {
	moved := fileSet{files: make(map[string]podspec.File, len(s.files)), group: s.group}
	for path, file := range s.files {
		moved.files[to+strings.TrimPrefix(path, from)] = file
	}
	return moved
}
