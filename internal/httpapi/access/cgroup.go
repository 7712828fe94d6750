package access

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// containerIDLength is that of the hex IDs after which Docker, containerd,
// CRI-O and podman name a container's cgroup.
const containerIDLength = 64

// inOtherContainer says whether cgroups, a path or a whole /proc/<pid>/cgroup,
// names a container that own does not.
func inOtherContainer(cgroups, own string) bool {
	for name := range strings.FieldsFuncSeq(cgroups, func(r rune) bool { return r == '/' || r == '\n' }) {
		if namesContainer(name) && !strings.Contains(own, "/"+name+"/") && !strings.Contains(own, "/"+name+"\n") {
			return true
		}
	}
	return false
}

func namesContainer(name string) bool {
	for _, prefix := range []string{"lxc.payload", "systemd-nspawn@", "machine-"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	for digits := range strings.FieldsFuncSeq(name, func(r rune) bool { return !strings.ContainsRune("0123456789abcdef", r) }) {
		if len(digits) >= containerIDLength {
			return true
		}
	}
	return false
}

// unifiedPath picks the v2 path out of a /proc/<pid>/cgroup.
func unifiedPath(cgroups string) string {
	_, path, _ := strings.Cut("\n"+cgroups, "\n0::")
	path, _, _ = strings.Cut(path, "\n")
	return path
}

// cgroupTree is where cgroups are mounted. Only on a pure v2 host is it sure
// that a container has a v2 cgroup of its own.
type cgroupTree string

func (t cgroupTree) isUnified() bool {
	_, err := os.Stat(filepath.Join(string(t), "cgroup.controllers"))
	return err == nil
}

// hasID relies on a cgroup's ID being the inode number of its directory.
func (t cgroupTree) hasID(path string, id uint64) bool {
	var stat unix.Stat_t
	return unix.Stat(filepath.Join(string(t), path), &stat) == nil && stat.Ino == id
}

func (t cgroupTree) find(id uint64) (path string, found bool) {
	_ = fs.WalkDir(os.DirFS(string(t)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil //nolint:nilerr // Cgroups come and go during the walk.
		}
		var stat unix.Stat_t
		switch {
		case unix.Stat(filepath.Join(string(t), name), &stat) != nil:
			return fs.SkipDir
		case stat.Ino == id:
			path, found = filepath.Join("/", name), true
			return fs.SkipAll
		case stat.Nlink == 2:
			return fs.SkipDir // no cgroups below, only dozens of files
		}
		return nil
	})
	return path, found
}

func (t cgroupTree) members(path string) ([]int, error) {
	list, err := os.ReadFile(filepath.Join(string(t), path, "cgroup.procs"))
	return parsePIDs(strings.Fields(string(list))), err
}
