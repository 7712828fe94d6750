package execkill

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestNothingNew(t *testing.T) {
	self := func(pid int) bool { return pid == os.Getpid() }
	born := startOf(os.Getpid())
	if !NothingNew(born+1, self) {
		t.Error("an older process counts as new")
	}
	if NothingNew(born, self) {
		t.Error("a new process is overlooked")
	}
	if NothingNew(born+1, func(int) bool { return false }) {
		t.Error("a container out of sight counts as idle")
	}
}

func TestKillAllSparesWhatIsOutside(t *testing.T) {
	left, other := exec.CommandContext(t.Context(), "sleep", "600"), exec.CommandContext(t.Context(), "sleep", "600")
	if err := errors.Join(left.Start(), other.Start()); err != nil {
		t.Fatal(err)
	}
	if err := KillAll(func(pid int) bool { return pid == left.Process.Pid }); err != nil {
		t.Error(err)
	}
	_ = other.Process.Signal(syscall.SIGTERM)
	if killed, spared := left.Wait(), other.Wait(); fmt.Sprint(killed, "; ", spared) != "signal: killed; signal: terminated" {
		t.Errorf("they ended with %v and %v", killed, spared)
	}
}
