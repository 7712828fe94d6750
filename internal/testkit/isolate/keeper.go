package isolate

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

const (
	lifelineFD   = 3
	cleanUpLimit = time.Minute
	pollInterval = 10 * time.Millisecond
)

// keep runs the builder, and removes all that it leaves. The keeper stays in
// the machine's mounts and cgroups, so nothing that it removes is in use by it.
func keep() (code int, err error) {
	if os.Getpid() != 1 {
		return 0, errors.New(stageVariable + " is set by mistake; unset it")
	}
	// Nobody may be left to read what it prints.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	syscall.CloseOnExec(lifelineFD)

	scratch, err := os.MkdirTemp("", "podagent-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	if err := os.Chmod(scratch, os.ModeSticky|0o777); err != nil {
		return 0, err
	}
	groups, err := findCgroups(filepath.Base(scratch))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, endEverything(groups)) }()
	if err := groups.create(); err != nil {
		return 0, err
	}

	command := copyOfSelf(builder)
	command.Env = append(command.Env, "TMPDIR="+scratch)
	command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS}
	// The relay lasts to the end, so that no signal cuts the cleaning short.
	if _, err := startRelayingSignals(command); err != nil {
		return 0, err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
		_ = command.Process.Kill()
	}()
	return reapUntil(command.Process.Pid)
}

// reapUntil collects orphans, as PID 1 must, until the process pid ends.
func reapUntil(pid int) (int, error) {
	for {
		var status syscall.WaitStatus
		switch reaped, err := syscall.Wait4(-1, &status, 0, nil); {
		case reaped == pid:
			return exitCode(status), nil
		case err != nil && !errors.Is(err, syscall.EINTR):
			return 0, err
		}
	}
}

// endEverything relies on the kernel: from PID 1 of a namespace, -1 means the
// other processes of that namespace. Their mounts and network go with them.
func endEverything(groups cgroups) error {
	for deadline := time.Now().Add(cleanUpLimit); ; time.Sleep(pollInterval) {
		_ = syscall.Kill(-1, syscall.SIGKILL)
		for reaped := 1; reaped > 0; {
			reaped, _ = syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		}
		if err := groups.remove(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
