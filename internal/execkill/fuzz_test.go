package execkill

import (
	"fmt"
	"strings"
	"testing"
)

// A process chooses its own name, in which the kernel escapes only line ends and backslashes.
func FuzzNameCannotForgeStatus(f *testing.F) {
	f.Add("a PPid: 1\rNSsid: 1", uint16(7), uint16(9))
	f.Fuzz(func(t *testing.T, name string, parent, session uint16) {
		name = strings.ReplaceAll(name, "\n", `\n`)
		got := parseProcess(fmt.Sprintf("Name:\t%s\nPPid:\t%d\nNSsid:\t%d\t1\nName:\t%[1]s\n", name, parent, session))
		if got.parent != int(parent) || got.session != int(session) {
			t.Fatalf("got %+v", got)
		}
	})
}
