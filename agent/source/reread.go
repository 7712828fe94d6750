package source

import (
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// layout is what a scan of a directory found, as far as it takes to read single files again.
type layout struct {
	realPath string
	// way leads to the directory.
	way   *trail
	units []Unit
	// plain has, by name, the index of each regular file that no other name leads to.
	plain map[string]int
}

// newLayout takes where each unit's path led.
func newLayout(realPath string, way *trail, units []Unit, realFiles []string) *layout {
	l := &layout{realPath: realPath, way: way, units: units, plain: map[string]int{}}
	linked := map[string]bool{}
	for i, unit := range units {
		if name := filepath.Base(unit.Origin); realFiles[i] == filepath.Join(realPath, name) && unit.Err == nil && isSoleName(realFiles[i]) {
			l.plain[name] = i
		} else {
			linked[realFiles[i]] = true
		}
	}
	maps.DeleteFunc(l.plain, func(_ string, i int) bool { return linked[realFiles[i]] })
	return l
}

// reread gives what scan would, if inotify has told of nothing but new content in
// plain files. It reads only those. If it is not enough, a scan must follow.
func (d *directory) reread() (snapshot Snapshot, enough bool) {
	l := d.layout
	if l == nil {
		return Snapshot{}, false
	}
	names, only := d.watcher.takeChangesIn(l.realPath)
	if !only {
		return Snapshot{}, false
	}
	units := slices.Clone(l.units)
	for _, name := range names {
		path := filepath.Join(l.realPath, name)
		i, plain := l.plain[name]
		switch {
		case !plain && !d.watcher.follows(l.realPath, name) && look(path) == step{}:
			// An editor's temporary file has come and gone.
			continue
		case !plain || !isSoleName(path):
			return Snapshot{}, false
		}
		if units[i] = d.readUnit(units[i].Origin, path); units[i].Err != nil || !isSoleName(path) {
			return Snapshot{}, false
		}
	}
	if !l.way.intact() {
		return Snapshot{}, false
	}
	d.watcher.endScan()
	l.units = units
	return Snapshot{Units: units}, true
}

// isSoleName reports whether path is a regular file with no other hard link, which would change with it.
func isSoleName(path string) bool {
	var info unix.Stat_t
	return unix.Lstat(path, &info) == nil && info.Mode&unix.S_IFMT == unix.S_IFREG && info.Nlink == 1
}
