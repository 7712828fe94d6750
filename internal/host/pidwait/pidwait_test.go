package pidwait

import (
	"errors"
	"os/exec"
	"testing"
)

func TestNotify(t *testing.T) {
	command := exec.CommandContext(t.Context(), "sleep", "600")
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	notify := func(genuine bool) error {
		return Notify(t.Context(), command.Process.Pid, func(int) bool { return genuine }, func() { close(ended) })
	}
	if err := notify(false); !errors.Is(err, ErrNotSeen) {
		t.Errorf("another process of that number: %v", err)
	}
	if err := errors.Join(notify(true), command.Process.Kill()); err != nil {
		t.Fatal(err)
	}
	// It has not been reaped yet.
	<-ended
	_ = command.Wait()
	if err := notify(true); !errors.Is(err, ErrNotSeen) {
		t.Errorf("a process that is gone: %v", err)
	}
}
