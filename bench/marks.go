package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// marksMount is where containers see the marks directory.
const marksMount = "/marks"

// marks notes the moment at which a file is made or removed in a directory,
// which times a container's instructions from outside.
type marks struct {
	dir     string
	inotify *os.File
	seen    chan mark
}

type mark struct {
	name    string
	created bool
	at      time.Time
}

func watchMarks(dir string) (*marks, error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return nil, err
	}
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("cannot start inotify: %w", err)
	}
	// The channel holds more than a round makes, so that noting the time never waits.
	m := &marks{dir: dir, inotify: os.NewFile(uintptr(fd), "inotify"), seen: make(chan mark, 64)}
	if _, err := unix.InotifyAddWatch(fd, dir, unix.IN_CREATE|unix.IN_DELETE); err != nil {
		m.close()
		return nil, fmt.Errorf("cannot watch %s: %w", dir, err)
	}
	go m.read()
	return m, nil
}

func (m *marks) close() { m.inotify.Close() }

func (m *marks) read() {
	buffer := make([]byte, 4096)
	for {
		length, err := m.inotify.Read(buffer)
		now := time.Now()
		if err != nil {
			return
		}
		for data := buffer[:length]; len(data) > 0; {
			mask, end := binary.NativeEndian.Uint32(data[4:]), unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(data[12:])
			name := bytes.TrimRight(data[unix.SizeofInotifyEvent:end], "\x00")
			m.seen <- mark{name: string(name), created: mask&unix.IN_CREATE != 0, at: now}
			data = data[end:]
		}
	}
}

func (m *marks) creation(ctx context.Context, name string) (time.Time, error) {
	return m.await(ctx, name, true)
}

func (m *marks) removal(ctx context.Context, name string) (time.Time, error) {
	return m.await(ctx, name, false)
}

// await passes over earlier marks, so they must be awaited in order.
func (m *marks) await(ctx context.Context, name string, created bool) (time.Time, error) {
	for deadline := time.After(patience); ; {
		select {
		case next := <-m.seen:
			if next.name == name && next.created == created {
				return next.at, nil
			}
		case <-deadline:
			return time.Time{}, fmt.Errorf("no container touched %s within %v", name, patience)
		case <-ctx.Done():
			return time.Time{}, context.Cause(ctx)
		}
	}
}
