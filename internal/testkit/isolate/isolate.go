// Package isolate runs a program on what looks like a machine of its own, so
// that it can start a container runtime beside the real one. It needs root.
//
// The program is started three more times, and an environment variable tells
// each copy its stage. The keeper is PID 1 of a new PID namespace: it outlives
// the others and cleans up. The builder makes the remaining namespaces, and
// then becomes the guest, which does the work.
package isolate

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

const (
	stageVariable = "PODAGENT_ISOLATE_STAGE"
	self          = "/proc/self/exe"
)

type stage string

const (
	keeper  stage = "keeper"
	builder stage = "builder"
	guest   stage = "guest"
)

func currentStage() stage { return stage(os.Getenv(stageVariable)) }

func (s stage) environment() []string { return append(os.Environ(), stageVariable+"="+string(s)) }

// Outside says that this is the process that the user started. Only it can
// reach the network, so whatever must be downloaded is prepared here.
func Outside() bool { return currentStage() == "" }

// Run calls work in a copy of this program, and returns its exit code. The copy
// has its own processes, network, mounts, cgroups, /run, /var/lib and TMPDIR,
// and they are all gone when it ends, however it or this process ends.
//
// Call Run first thing in main or TestMain: what comes before runs in every copy.
func Run(work func() int) int {
	var code int
	var err error
	switch currentStage() {
	case guest:
		return work()
	case builder:
		err = becomeGuest()
	case keeper:
		code, err = keep()
	default:
		code, err = runKeeper()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot run in namespaces of its own:", err)
		return 1
	}
	return code
}

func runKeeper() (int, error) {
	// The keeper sees this pipe close even if this process is killed.
	lifeline, held, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer func() { _, _ = lifeline.Close(), held.Close() }()
	command := copyOfSelf(keeper)
	command.ExtraFiles = []*os.File{lifeline}
	// In a session of its own, it survives the killing of this process group.
	command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Setsid: true}
	stopRelay, err := startRelayingSignals(command)
	if err != nil {
		return 0, fmt.Errorf("%w (this needs root)", err)
	}
	defer stopRelay()
	if err := command.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		return 0, err
	}
	return exitCode(command.ProcessState.Sys().(syscall.WaitStatus)), nil
}

func copyOfSelf(next stage) *exec.Cmd {
	return &exec.Cmd{Path: self, Args: os.Args, Env: next.environment(), Stdout: os.Stdout, Stderr: os.Stderr}
}

// startRelayingSignals starts command, and passes on to it the signals that ask this process to end.
func startRelayingSignals(command *exec.Cmd) (stop func(), err error) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP)
	stop = func() {
		signal.Stop(signals)
		close(signals)
	}
	if err := command.Start(); err != nil {
		stop()
		return nil, err
	}
	go func() {
		for received := range signals {
			_ = command.Process.Signal(received)
		}
	}()
	return stop, nil
}

// exitCode counts a signal as a shell does.
func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
