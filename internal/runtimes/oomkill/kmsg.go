package oomkill

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/golang/glog"
	"golang.org/x/sys/unix"
)

const (
	kmsgPath = "/dev/kmsg"
	// maxRecord is the most that the kernel makes of one line.
	maxRecord = 8 << 10
	maxKills  = 256
)

var machineLog = kernelLog{open: openKmsg}

// device is the kernel's log.
type device interface {
	// drain lends visit each record that it has not had yet.
	drain(visit func(line []byte))
	write(line string) error
}

// kernelLog reads each record once, and only when it is asked for the kills.
type kernelLog struct {
	// open returns nil while there is nothing to read, or no right to.
	open func() device

	mu     sync.Mutex
	device device
	// known is replaced, never changed.
	known []kill
}

// kills returns the latest, oldest first. A process cannot finish dying before
// its kill is logged, so that of a container which has exited is among them.
func (l *kernelLog) kills() []kill {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.device == nil {
		if l.device = l.open(); l.device == nil {
			return nil
		}
	}
	var fresh findings
	if l.device.drain(fresh.add); len(fresh.kills) == 0 {
		return l.known
	}
	// The log's clock drifts from all that a program can read, by minutes in a
	// year. Only a record of a known time says where it stands.
	fresh.marked = 0
	now := time.Now().Round(0)
	err := l.device.write(markerPriority + marker + "\n")
	if l.device.drain(fresh.add); err != nil || fresh.marked == 0 {
		glog.V(1).Infof("Cannot date the OOM kills in the kernel's log, which takes no line from the agent: %v", err)
		return l.known
	}
	for i, k := range fresh.kills {
		fresh.kills[i].at = now.Add(k.logged - fresh.marked)
	}
	l.known = latest(slices.Concat(l.known, fresh.kills))
	return l.known
}

func latest(kills []kill) []kill { return kills[max(len(kills)-maxKills, 0):] }

// kmsg is a descriptor of kmsgPath that does not block. It stays open, to keep its place.
type kmsg int

func openKmsg() device {
	if counters, _ := os.ReadFile("/proc/vmstat"); bytes.Contains(counters, []byte("\noom_kill 0\n")) {
		return nil
	}
	fd, err := unix.Open(kmsgPath, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		glog.V(1).Infof("Cannot look for OOM kills in %s: %v", kmsgPath, err)
		return nil
	}
	return kmsg(fd)
}

func (fd kmsg) drain(visit func([]byte)) {
	buffer := make([]byte, maxRecord)
	for {
		switch n, err := unix.Read(int(fd), buffer); {
		case n > 0:
			visit(buffer[:n])
		case errors.Is(err, unix.EPIPE), errors.Is(err, unix.EINTR):
			// After EPIPE it goes on from the oldest record that is left.
		default:
			return
		}
	}
}

func (kmsg) write(line string) error {
	file, err := os.OpenFile(kmsgPath, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line)
	return errors.Join(err, file.Close())
}
