package netd

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// trimmer returns a function to call at any work. Memory goes back to the system a while later.
func trimmer() func() {
	const delay = 5 * time.Second
	var due atomic.Bool
	return func() {
		if due.CompareAndSwap(false, true) {
			time.AfterFunc(delay, func() {
				due.Store(false)
				// Pools are emptied only by a second collection.
				runtime.GC()
				debug.FreeOSMemory()
			})
		}
	}
}

// unmapUnused lets go of the pages of the executable that the agent's other packages
// touched as they were initialized. Those that are needed come back from the page cache.
func unmapUnused() {
	mappings, _ := os.ReadFile("/proc/self/smaps")
	var from, to uintptr
	readOnlyFile := false
	for line := range strings.Lines(string(mappings)) {
		switch words := strings.Fields(line); {
		case len(words) < 2:
		case !strings.HasSuffix(words[0], ":"):
			_, err := fmt.Sscanf(words[0], "%x-%x", &from, &to)
			readOnlyFile = err == nil && len(words) > 5 && strings.HasPrefix(words[5], "/") && !strings.Contains(words[1], "w")
		case readOnlyFile && words[0] == "Anonymous:" && words[1] == "0":
			// A page that was once written to, as by relocation, could not come back.
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, to-from, unix.MADV_DONTNEED)
		}
	}
}
