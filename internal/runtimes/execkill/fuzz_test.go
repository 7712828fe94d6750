package execkill

import (
	"fmt"
	"strings"
	"testing"
)

// A process chooses its own name, in which the kernel escapes nothing.
func FuzzNameCannotForgeStatus(f *testing.F) {
	f.Add("a) S 1 1 1\n(", uint16(7), uint16(9))
	f.Fuzz(func(t *testing.T, name string, parent, session uint16) {
		got, _ := parseProcess(fmt.Sprintf("3 (%s) S %d 3 %d%s\n", name, parent, session, strings.Repeat(" 0", 20)))
		if got.parent != int(parent) || got.session != int(session) {
			t.Fatalf("got %+v", got)
		}
	})
}
