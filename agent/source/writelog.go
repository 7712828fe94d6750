package source

import (
	"maps"

	"golang.org/x/sys/unix"
)

type entryKey struct {
	dir  watchID
	name string
}

type writeState int

const (
	writeUnseen writeState = iota
	writeOpen
	writeClosed
)

type write struct {
	state writeState
	// serial tells two writes apart.
	serial uint64
}

// writeLog follows which files have been written to and not yet closed.
type writeLog struct {
	files  map[entryKey]write
	serial uint64
	// openMove is the cookie of the latest rename of a file that was open.
	openMove uint32
}

func (l *writeLog) record(e event) {
	l.serial++
	switch {
	case e.mask&unix.IN_Q_OVERFLOW != 0:
		l.forgetClosed()
	case e.mask&unix.IN_IGNORED != 0:
		maps.DeleteFunc(l.files, func(key entryKey, _ write) bool { return key.dir == e.dir })
	case e.mask&unix.IN_ISDIR != 0:
	case e.mask&unix.IN_MODIFY != 0, e.mask&unix.IN_MOVED_TO != 0 && e.cookie == l.openMove:
		l.files[e.entryKey] = write{writeOpen, l.serial}
	case e.mask&(unix.IN_CLOSE_WRITE|unix.IN_MOVED_TO) != 0:
		l.files[e.entryKey] = write{writeClosed, l.serial}
	case e.mask&(unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVED_FROM) != 0:
		if e.mask&unix.IN_MOVED_FROM != 0 && l.files[e.entryKey].state == writeOpen {
			l.openMove = e.cookie
		}
		delete(l.files, e.entryKey)
	}
}

// forgetClosed ends what past closes prove: the next writer may be one that
// inotify cannot see.
func (l *writeLog) forgetClosed() {
	maps.DeleteFunc(l.files, func(_ entryKey, last write) bool { return last.state == writeClosed })
}
