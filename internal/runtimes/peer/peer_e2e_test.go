//go:build e2e

package peer

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestARuntimeElsewhereIsUnsupported(t *testing.T) {
	if err := compare(os.Getpid(), "/sock"); err != nil {
		t.Error(err)
	}
	wantUnsupported := func(pid int, want string) {
		t.Helper()
		if err := compare(pid, "/sock"); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	wantUnsupported(0, "another PID namespace")
	for flag, want := range map[uintptr]string{syscall.CLONE_NEWPID: "another PID namespace", syscall.CLONE_NEWNET: "another network namespace"} {
		daemon := exec.Command("sleep", "infinity")
		daemon.SysProcAttr = &syscall.SysProcAttr{Cloneflags: flag}
		if err := daemon.Start(); err != nil {
			t.Fatal(err)
		}
		wantUnsupported(daemon.Process.Pid, want)
		// Wait reports the kill.
		_, _ = daemon.Process.Kill(), daemon.Wait()
		if err := compare(daemon.Process.Pid, "/sock"); err == nil || errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("for a runtime that has just ended: %v", err)
		}
	}
}
