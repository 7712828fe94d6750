package memorylow

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// note tells an agent's setting from anybody else's.
type note struct {
	// found is what the cgroup had before an agent changed it to set.
	found, set uint64
}

// notes keeps one for each cgroup's directory. Without it, a setting is only ever raised.
type notes interface {
	read(dir string) note
	write(dir string, n note)
}

// The name ends in the version of the format.
const noteAttribute, noteFormat = "trusted.podagent.memory-low.1", "%d %d"

// xattrNotes keeps a note on the cgroup itself, where it lasts as long as the
// setting and every agent of the machine finds it.
type xattrNotes struct{}

func (xattrNotes) read(dir string) note {
	var value [64]byte
	size, _ := unix.Getxattr(dir, noteAttribute, value[:])
	return parseNote(string(value[:max(size, 0)]))
}

func (xattrNotes) write(dir string, n note) {
	_ = unix.Setxattr(dir, noteAttribute, fmt.Appendf(nil, noteFormat, n.found, n.set), 0)
}

func parseNote(text string) (n note) {
	if _, err := fmt.Sscanf(text, noteFormat, &n.found, &n.set); err != nil {
		return note{}
	}
	return n
}
