package source

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/golang/glog"
	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"
)

const (
	// entryEvents tell that a name leads somewhere else, or may now be read.
	entryEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_ATTRIB | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	// writeEvents are asked only of directories that hold manifests.
	writeEvents = unix.IN_MODIFY | unix.IN_CLOSE_WRITE
	watchFlags  = unix.IN_MASK_ADD | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW | unix.IN_EXCL_UNLINK

	// A busy neighbour of the manifests may wake the watcher only this often.
	wakesPerSecond = 20
	wakeBurst      = 100
)

// watcher tells when something that the last scan looked at has changed. One
// goroutine scans and waits in turn. Without inotify it only sleeps.
type watcher struct {
	open func() (int, error)
	// file is nil while inotify is unavailable; it puts fd on the runtime's poller.
	file   *os.File
	fd     int
	buffer [4096]byte
	wakes  *rate.Limiter
	warn   sync.Once

	// Each scan fills dirs and interests anew.
	dirs      map[string]watch
	interests map[watchID]*interest
	stale     map[watchID]*interest
	changed   bool
	// changes has the entries that changed is about. One with no name stands for any.
	changes map[entryKey]bool
	writes  writeLog
}

type watchID int32

type watch struct {
	id     watchID
	events uint32
}

// interest is the entries of a directory that matter.
type interest struct {
	names     map[string]bool
	manifests bool
}

func openInotify() (int, error) {
	return unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
}

func newWatcher(open func() (int, error)) *watcher {
	return &watcher{open: open, wakes: rate.NewLimiter(wakesPerSecond, wakeBurst), changes: map[entryKey]bool{}, writes: newWriteLog()}
}

func (w *watcher) close() {
	if w.file != nil {
		w.file.Close()
		w.file = nil
	}
}

func (w *watcher) degraded(err error) {
	w.warn.Do(func() {
		if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EMFILE) {
			err = errors.New("a limit is reached: raise fs.inotify.max_user_watches and fs.inotify.max_user_instances")
		}
		glog.Warningf("Cannot watch all of -config with inotify, so changes may wait for the next rescan: %q", err)
	})
}

func (w *watcher) beginScan() {
	if w.file == nil {
		if fd, err := w.open(); err != nil {
			w.degraded(err)
		} else {
			w.fd, w.file = fd, os.NewFile(uintptr(fd), "inotify")
		}
	}
	w.drain()
	w.changed, w.changes = false, map[entryKey]bool{}
	w.stale, w.interests, w.dirs = w.interests, map[watchID]*interest{}, map[string]watch{}
}

// takeChangesIn begins a scan that keeps the watches. It returns the entries
// of dir that have changed, and whether there are such and nothing else has.
func (w *watcher) takeChangesIn(dir string) (names []string, only bool) {
	w.drain()
	for key := range w.changes {
		if key.name == "" || key.dir != w.dirs[dir].id {
			return nil, false
		}
		names = append(names, key.name)
	}
	w.changed, w.changes = false, map[entryKey]bool{}
	return names, len(names) > 0
}

// follows reports whether the last scan looked at an entry of dir, which is watched.
func (w *watcher) follows(dir, name string) bool { return w.interests[w.dirs[dir].id].names[name] }

// endScan drops the watches that the scan did not renew.
func (w *watcher) endScan() {
	for id := range w.stale {
		if w.interests[id] == nil {
			// It fails only when the kernel has dropped the watch already.
			_, _ = unix.InotifyRmWatch(w.fd, uint32(id))
		}
	}
	w.stale = nil
	if !w.changed {
		w.writes.forgetClosed()
	}
}

// watchName follows one entry of dir, a path with no symlink in it.
func (w *watcher) watchName(dir, name string, events uint32) {
	if wanted := w.add(dir, events); wanted != nil {
		wanted.names[name] = true
	}
}

// watchManifests follows every entry of dir that has a manifest's name.
func (w *watcher) watchManifests(dir string) {
	if wanted := w.add(dir, entryEvents|writeEvents); wanted != nil {
		wanted.manifests = true
	}
}

func (w *watcher) add(dir string, events uint32) *interest {
	if w.file == nil {
		return nil
	}
	known := w.dirs[dir]
	if known.events&events != events {
		id, err := unix.InotifyAddWatch(w.fd, dir, events|watchFlags)
		if err != nil {
			// The watch on its parent reports a directory that has just gone.
			if !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) {
				w.degraded(&os.PathError{Op: "watch", Path: dir, Err: err})
			}
			return nil
		}
		known = watch{id: watchID(id), events: known.events | events}
		w.dirs[dir] = known
	}
	if w.interests[known.id] == nil {
		w.interests[known.id] = &interest{names: map[string]bool{}}
	}
	return w.interests[known.id]
}

// lastWrite is the latest that inotify has told of a file's writers.
func (w *watcher) lastWrite(dir, name string) write {
	w.drain()
	return w.writes.files[entryKey{w.dirs[dir].id, name}]
}

// wait returns true after a change, and false after limit or when ctx ends.
func (w *watcher) wait(ctx context.Context, limit time.Duration) bool {
	deadline := time.Now().Add(limit)
	for !w.changed {
		if err := w.awaitEvents(ctx, deadline); err != nil {
			// Time is left only if there is no inotify to wait on.
			sleep(ctx, time.Until(deadline))
			return false
		}
		if w.wakes.Wait(ctx) != nil {
			break
		}
	}
	return w.changed
}

func (w *watcher) awaitEvents(ctx context.Context, deadline time.Time) error {
	file := w.file
	if err := file.SetReadDeadline(deadline); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = file.SetReadDeadline(time.Now()) })()
	length, err := file.Read(w.buffer[:])
	if err != nil {
		return err
	}
	w.decode(w.buffer[:length])
	w.drain()
	return nil
}

// drain handles the events queued so far, and none that come meanwhile: a
// busy directory must not hold it for ever.
func (w *watcher) drain() {
	if w.file == nil {
		return
	}
	queued, err := unix.IoctlGetUint32(w.fd, unix.TIOCINQ)
	for left := int(queued); err == nil && left > 0; {
		var length int
		if length, err = unix.Read(w.fd, w.buffer[:]); err == nil {
			w.decode(w.buffer[:length])
			left -= length
		}
	}
}

type event struct {
	entryKey
	mask, cookie uint32
}

func (w *watcher) decode(data []byte) {
	for len(data) >= unix.SizeofInotifyEvent {
		field := func(index int) uint32 { return binary.NativeEndian.Uint32(data[4*index:]) }
		end := unix.SizeofInotifyEvent + int(field(3))
		name := string(bytes.TrimRight(data[unix.SizeofInotifyEvent:end], "\x00"))
		next := event{entryKey: entryKey{watchID(field(0)), name}, mask: field(1), cookie: field(2)}
		w.writes.record(next)
		if w.matters(next) {
			w.changed, w.changes[next.entryKey] = true, true
		}
		data = data[end:]
	}
}

func (w *watcher) matters(e event) bool {
	if e.mask&unix.IN_Q_OVERFLOW != 0 {
		return true
	}
	wanted := w.interests[e.dir]
	if wanted == nil || e.mask&unix.IN_MODIFY != 0 {
		return false
	}
	return e.name == "" || wanted.names[e.name] || (wanted.manifests && isManifestName(e.name))
}
