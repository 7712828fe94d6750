// Package marks times a container's instructions from outside: inotify tells
// of the moment at which it makes or removes a file in a host path.
package marks

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Watcher watches one directory.
type Watcher struct {
	Dir     string
	inotify *os.File

	mu       sync.Mutex
	expected map[change]chan time.Time
}

type change struct {
	name    string
	created bool
}

// Mark is a change that is expected.
type Mark struct {
	name string
	seen chan time.Time
}

// Watch makes the directory and watches it.
func Watch(dir string) (*Watcher, error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return nil, err
	}
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot start inotify: %w", err)
	}
	w := &Watcher{Dir: dir, inotify: os.NewFile(uintptr(fd), "inotify"), expected: map[change]chan time.Time{}}
	if _, err := unix.InotifyAddWatch(fd, dir, unix.IN_CREATE|unix.IN_DELETE); err != nil {
		w.Close()
		return nil, fmt.Errorf("cannot watch %s: %w", dir, err)
	}
	go w.read()
	return w, nil
}

// Close ends the watch.
func (w *Watcher) Close() { w.inotify.Close() }

func (w *Watcher) read() {
	buffer := make([]byte, 4096)
	for {
		length, err := w.inotify.Read(buffer)
		now := time.Now()
		if err != nil {
			return
		}
		for data := buffer[:length]; len(data) > 0; {
			mask, end := binary.NativeEndian.Uint32(data[4:]), unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(data[12:])
			name := bytes.TrimRight(data[unix.SizeofInotifyEvent:end], "\x00")
			w.note(change{string(name), mask&unix.IN_CREATE != 0}, now)
			data = data[end:]
		}
	}
}

func (w *Watcher) note(c change, at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if seen, ok := w.expected[c]; ok {
		seen <- at
		delete(w.expected, c)
	}
}

// Creation expects the file to be made. Call it before whatever leads to that.
func (w *Watcher) Creation(name string) Mark { return w.expect(change{name, true}) }

// Removal is Creation for the file's removal.
func (w *Watcher) Removal(name string) Mark { return w.expect(change{name, false}) }

func (w *Watcher) expect(c change) Mark {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expected[c] = make(chan time.Time, 1)
	return Mark{c.name, w.expected[c]}
}

// Last waits for all the marks, and returns the moment of the latest.
func Last(ctx context.Context, marks ...Mark) (last time.Time, err error) {
	for _, mark := range marks {
		select {
		case at := <-mark.seen:
			if at.After(last) {
				last = at
			}
		case <-ctx.Done():
			return last, fmt.Errorf("no container touched %s: %w", mark.name, context.Cause(ctx))
		}
	}
	return last, nil
}
