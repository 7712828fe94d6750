package proc

import (
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestCPUTimeIsThatOfTheWholeProcess(t *testing.T) {
	own := func() time.Duration {
		var used unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used); err != nil {
			t.Fatal(err)
		}
		return time.Duration(used.Nano())
	}
	before := own()
	got, err := CPUTime(os.Getpid())
	if after := own(); err != nil || got < before || got > after {
		t.Errorf("CPUTime = %v (%v), want between %v and %v", got, err, before, after)
	}
}

func TestListHasThisProcess(t *testing.T) {
	all, err := List()
	if want := (Process{os.Getpid(), os.Getppid(), "proc.test"}); err != nil || !slices.Contains(all, want) {
		t.Errorf("no %v in %v (%v)", want, all, err)
	}
}
