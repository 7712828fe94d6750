package footprint

import (
	"fmt"
	"os"
	"reflect"
	"strings"

	"golang.org/x/sys/unix"
)

// mapping is an entry of /proc/self/smaps.
type mapping struct {
	start, end  uintptr
	permissions string
	// file is a device and an inode.
	file string
	// pristine is set if the process has no page of its own in it, as a loader or a debugger would leave.
	pristine bool
}

// unmapProgram takes the program's code and constants out of its resident set.
// Package initialisers touch nearly all of them, most for the only time. The
// pages stay in the kernel's cache, and those in use come back by minor faults.
func unmapProgram() error {
	mappings, err := programMappings()
	if err != nil {
		return fmt.Errorf("cannot find the program's pages: %w", err)
	}
	for _, m := range mappings {
		if _, _, errno := unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED); errno != 0 {
			return fmt.Errorf("cannot unmap the program's pages: %w", errno)
		}
	}
	return nil
}

func programMappings() ([]mapping, error) {
	smaps, err := os.ReadFile("/proc/self/smaps")
	return reloadable(parseMappings(string(smaps)), reflect.ValueOf(parseMappings).Pointer()), err
}

// reloadable picks the mappings that are, and must stay, exact copies of the file that holds code.
func reloadable(all []mapping, code uintptr) []mapping {
	var program string
	for _, m := range all {
		if m.start <= code && code < m.end {
			program = m.file
		}
	}
	var picked []mapping
	for _, m := range all {
		if m.file != "" && m.file == program && m.pristine && !strings.Contains(m.permissions, "w") {
			picked = append(picked, m)
		}
	}
	return picked
}

func parseMappings(smaps string) []mapping {
	var all []mapping
	for line := range strings.Lines(smaps) {
		words := strings.Fields(line)
		switch {
		case len(words) >= 5 && !strings.HasSuffix(words[0], ":"):
			m := mapping{permissions: words[1]}
			if _, err := fmt.Sscanf(words[0], "%x-%x", &m.start, &m.end); err == nil && words[4] != "0" {
				m.file = words[3] + " " + words[4]
			}
			all = append(all, m)
		case len(words) < 2 || len(all) == 0:
		case words[0] == "Anonymous:":
			all[len(all)-1].pristine = words[1] == "0"
		case words[0] == "Swap:" && words[1] != "0":
			all[len(all)-1].pristine = false
		}
	}
	return all
}
