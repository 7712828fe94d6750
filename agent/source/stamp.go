package source

import "golang.org/x/sys/unix"

// stamp changes with a file, unless the clock is too coarse. It is zero if there is no such file.
type stamp struct {
	device, inode     uint64
	size              int64
	modified, changed unix.Timespec
	// plain is set for a regular file with no other hard link, so that inotify tells of each write under this name.
	plain bool
}

// stampOf takes unix.Stat or unix.Lstat.
func stampOf(stat func(string, *unix.Stat_t) error, path string) stamp {
	var info unix.Stat_t
	if stat(path, &info) != nil {
		return stamp{}
	}
	return stamp{info.Dev, info.Ino, info.Size, info.Mtim, info.Ctim, info.Mode&unix.S_IFMT == unix.S_IFREG && info.Nlink == 1}
}

func isPlain(path string) bool { return stampOf(unix.Lstat, path).plain }
