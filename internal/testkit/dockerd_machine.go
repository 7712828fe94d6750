package testkit

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// bootScript is PID 1 of a machine. It collects orphans while it waits for cat.
// Its mounts end up shared, as systemd leaves them.
const bootScript = `
mount --make-rslave /
mount -t proc proc /proc
mount -t tmpfs -o mode=755 run /run
if [ -d /etc/docker ]; then mount -t tmpfs etc /etc/docker; fi
mount --make-rshared /
ip link set lo up
echo up
cat
exit`

var errPoweredOff = errors.New("the machine is powered off")

// machine is a set of PID, mount, network, IPC and UTS namespaces. It shares
// the test's files, except for /run. Ending its PID 1 is a power cut.
type machine struct {
	init *exec.Cmd
}

func bootMachine() (*machine, error) {
	command := exec.Command("sh", "-ec", bootScript)
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS,
	}
	var complaints strings.Builder
	command.Stderr = &complaints
	// The input stays open until Wait, and cat with it.
	_, inputErr := command.StdinPipe()
	progress, outputErr := command.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	if _, err := bufio.NewReader(progress).ReadString('\n'); err != nil {
		err = command.Wait()
		return nil, fmt.Errorf("cannot set up the namespaces: %w: %s", err, &complaints)
	}
	return &machine{init: command}, nil
}

// enter calls work on a thread whose sockets and children belong to the machine.
func (m *machine) enter(work func() error) error {
	if m == nil {
		return errPoweredOff
	}
	result := make(chan error, 1)
	go func() {
		// It is never unlocked, so the thread ends with this goroutine.
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() {
			// The main thread cannot end, and /proc/self tells of it.
			defer runtime.UnlockOSThread()
			result <- m.enter(work)
			return
		}
		if err := m.join(); err != nil {
			result <- err
			return
		}
		result <- work()
	}()
	return <-result
}

func (m *machine) join() error {
	for _, kind := range []string{"net", "pid"} {
		namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/%s", m.init.Process.Pid, kind))
		if err != nil {
			return err
		}
		err = os.NewSyscallError("setns", unix.Setns(int(namespace.Fd()), 0))
		if err = errors.Join(err, namespace.Close()); err != nil {
			return err
		}
	}
	return nil
}

// launch leaves the mounts to nsenter, as a process with threads cannot join
// those. nsenter does not fork for them, so signals reach the command itself.
func (m *machine) launch(command *exec.Cmd) error {
	return m.enter(func() (err error) {
		enter := []string{"nsenter", fmt.Sprint("--target=", m.init.Process.Pid), "--mount", "--ipc", "--uts", "--", command.Path}
		// The child's /proc is still the test's, so the target's PID holds there.
		command.Args = append(enter, command.Args[1:]...)
		if command.Path, err = exec.LookPath("nsenter"); err != nil {
			return err
		}
		return command.Start()
	})
}

func (m *machine) dial(ctx context.Context, network, address string) (connection net.Conn, err error) {
	err = m.enter(func() (err error) {
		connection, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return connection, err
}
