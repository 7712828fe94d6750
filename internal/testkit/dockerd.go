package testkit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"podagent/internal/testkit/isolate"
)

const usualDockerHost = "unix:///run/docker.sock"

// Dockerd is a private Docker engine, with its own containerd, on what looks
// like a machine of its own. That machine has no network but loopback, and
// finds the engine at Docker's usual socket. It is a node.Machine.
type Dockerd struct {
	// LiveRestore takes effect at the next Start.
	LiveRestore bool

	dir string
	// local says that it has no machine of its own, and runs beside its caller.
	local   bool
	machine atomic.Pointer[machine]
	daemon  *os.Process
	exited  chan struct{}
}

// WithDockerds is isolate.Run for work that calls StartDockerd. The machine's
// own Docker is out of its reach.
func WithDockerds(work func() int) int {
	if isolate.Outside() {
		if err := prepareDockerd(); err != nil {
			fmt.Fprintln(os.Stderr, "cannot start a private dockerd:", err)
			return 1
		}
	}
	return isolate.Run(work)
}

// ownsDocker says that the docker command reaches the engine that WithDocker started.
var ownsDocker bool

// WithDocker is for the TestMain of tests that run an agent on Docker. An agent
// changes its host's firewall and routes, so they run in isolate.Run, where a private
// engine with the test image is at Docker's usual socket. The needs are met first.
func WithDocker(work func() int, needs ...Need) int {
	if isolate.Outside() {
		for _, meet := range needs {
			if err := meet(); err != nil {
				fmt.Fprintln(os.Stderr, "cannot prepare the tests:", err)
				return 1
			}
		}
	}
	return WithDockerds(func() int {
		if err := replaceDocker(); err != nil {
			fmt.Fprintln(os.Stderr, "cannot start a private dockerd:", err)
			return 1
		}
		ownsDocker = true
		return work()
	})
}

// WithMachineDocker is for the TestMain of tests that run no agent, and needs no
// root. If PODAGENT_TEST_ENGINES is set, it is WithDocker.
func WithMachineDocker(work func() int) int {
	if enginesDir() == "" {
		return work()
	}
	return WithDocker(work)
}

func replaceDocker() error {
	config := fmt.Sprintf(`{"features": {"containerd-snapshotter": %t}}`, enginesDir() != "")
	d, err := startLocalDockerd(filepath.Join(os.TempDir(), "dockerd"), config)
	if err != nil {
		return err
	}
	image, err := BuildImage()
	if err != nil {
		return err
	}
	// The user's settings may name another engine.
	return errors.Join(d.checkEngines(), d.LoadDemo(image, "serve"), os.Setenv("DOCKER_HOST", usualDockerHost),
		os.Unsetenv("DOCKER_CONTEXT"), os.Unsetenv("DOCKER_TLS_VERIFY"), os.Unsetenv("DOCKER_CERT_PATH"))
}

func prepareDockerd() error {
	if err := useEngines("dockerd"); err != nil {
		return err
	}
	for _, program := range []string{"dockerd", "docker", "iptables", "ip", "nsenter"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%w; install Docker Engine, iptables, iproute2 and util-linux", err)
		}
	}
	_, _, err := demoProgram()
	return err
}

// StartDockerd starts an engine with no images for one test. It needs a
// TestMain that calls WithDockerds.
func StartDockerd(t testing.TB, liveRestore bool) *Dockerd {
	t.Helper()
	if isolate.Outside() {
		t.Fatal("this test needs a TestMain that calls testkit.WithDockerds")
	}
	dir, err := os.MkdirTemp("", "dockerd")
	if err != nil {
		t.Fatal(err)
	}
	d := &Dockerd{LiveRestore: liveRestore, dir: dir}
	t.Cleanup(func() {
		d.PowerOff()
		if err := RemoveTree(dir); err != nil {
			t.Errorf("cannot clean up after dockerd: %v", err)
		}
	})
	if err := d.Start(); err != nil {
		t.Fatalf("cannot start a private dockerd: %v", err)
	}
	return d
}

// StartLocalDockerd starts an engine in the caller's own namespaces, which must
// be those of isolate.Run. It keeps its files in dir, and runs until the run ends.
func StartLocalDockerd(dir string) (*Dockerd, error) { return startLocalDockerd(dir, "{}") }

func startLocalDockerd(dir, config string) (*Dockerd, error) {
	if isolate.Outside() {
		return nil, errNotIsolated
	}
	d := &Dockerd{dir: dir, local: true}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	if err := os.WriteFile(d.configPath(), []byte(config), 0o644); err != nil {
		return nil, err
	}
	return d, d.Start()
}

func (d *Dockerd) configPath() string { return filepath.Join(d.dir, "daemon.json") }

// DaemonPID returns the process ID of the running daemon.
func (d *Dockerd) DaemonPID() int { return d.daemon.Pid }

// Socket returns a path that it listens on, both on its machine and off it.
func (d *Dockerd) Socket() string { return filepath.Join(d.dir, "docker.sock") }

func (d *Dockerd) logPath() string { return filepath.Join(d.dir, "log") }

// Log returns what the daemon has printed.
func (d *Dockerd) Log() string {
	content, _ := os.ReadFile(d.logPath())
	return string(content)
}

// PowerOn brings up the machine, unless it is up, and not the daemon.
func (d *Dockerd) PowerOn() error {
	if d.local || d.machine.Load() != nil {
		return nil
	}
	booted, err := bootMachine()
	d.machine.Store(booted)
	return err
}

// PowerOff kills every process on the machine, and drops its mounts, its
// network and its /run. It returns only once the caller has waited for all that it launched there.
func (d *Dockerd) PowerOff() {
	running := d.machine.Swap(nil)
	if running == nil {
		return
	}
	_ = running.init.Process.Kill()
	// On cgroup v1 a paused container does not die.
	_ = filepath.WalkDir(filepath.Join("/sys/fs/cgroup/freezer", d.cgroup()), func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == "freezer.state" {
			_ = os.WriteFile(path, []byte("THAWED"), 0)
		}
		return nil
	})
	d.Stop(syscall.SIGKILL)
	_ = running.init.Wait()
}

func (d *Dockerd) cgroup() string { return "/" + filepath.Base(d.dir) }

// PID returns the ID of the machine's first process, by which `ip link` and
// /proc name its namespaces. It changes with each PowerOn.
func (d *Dockerd) PID() int { return d.machine.Load().init.Process.Pid }

// Launch is command.Start on the machine.
func (d *Dockerd) Launch(command *exec.Cmd) error { return d.machine.Load().launch(command) }

// DialContext connects from the machine's network. The host must be an IP address.
func (d *Dockerd) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return d.machine.Load().dial(ctx, network, address)
}

// Start starts the daemon, after Stop or PowerOff, and waits until it answers.
func (d *Dockerd) Start() error {
	if d.daemon != nil {
		return errors.New("dockerd already runs")
	}
	if err := d.PowerOn(); err != nil {
		return err
	}
	log, err := os.OpenFile(d.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	command := exec.Command("dockerd", "--host="+usualDockerHost, "--host=unix://"+d.Socket(),
		"--data-root="+filepath.Join(d.dir, "data"), "--cgroup-parent="+d.cgroup(), "--exec-opt=native.cgroupdriver=cgroupfs",
		fmt.Sprint("--live-restore=", d.LiveRestore))
	command.Stdout, command.Stderr = log, log
	command.Env = []string{"PATH=" + os.Getenv("PATH")}
	launch := d.Launch
	if d.local {
		// The machine's settings are in sight here, and must not apply.
		command.Args, launch = append(command.Args, "--config-file="+d.configPath()), (*exec.Cmd).Start
	}
	if err := launch(command); err != nil {
		return err
	}
	exited := make(chan struct{})
	d.daemon, d.exited = command.Process, exited
	go func() {
		_ = command.Wait()
		close(exited)
	}()
	if err := d.awaitAnswer(); err != nil {
		d.Stop(syscall.SIGKILL)
		return fmt.Errorf("%w; its log:\n%s", err, d.Log())
	}
	return nil
}

func (d *Dockerd) awaitAnswer() error {
	deadline := time.After(patience)
	for {
		if connection, err := net.Dial("unix", d.Socket()); err == nil {
			_ = connection.Close()
			// It listens early, and keeps callers waiting until it is ready.
			if _, err := d.Docker("version"); err == nil {
				return nil
			}
		}
		select {
		case <-d.exited:
			return errors.New("dockerd exited")
		case <-deadline:
			return fmt.Errorf("dockerd does not answer after %v", patience)
		case <-time.After(pollInterval):
		}
	}
}

// Signal sends a signal to the running daemon, such as SIGSTOP.
func (d *Dockerd) Signal(signal syscall.Signal) error { return d.daemon.Signal(signal) }

// Stop ends the daemon with signal and waits for it.
func (d *Dockerd) Stop(signal syscall.Signal) {
	if d.daemon != nil {
		_ = d.daemon.Signal(signal)
		<-d.exited
		d.daemon = nil
	}
}

// Docker runs the docker command on this engine, and returns its standard output, trimmed.
func (d *Dockerd) Docker(args ...string) (string, error) { return d.docker(nil, args...) }

func (d *Dockerd) docker(input []byte, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, "docker", append([]string{"--host=unix://" + d.Socket(), "--config=" + filepath.Join(d.dir, "client")}, args...)...)
	command.Env, command.Stdin = []string{"PATH=" + os.Getenv("PATH")}, bytes.NewReader(input)
	return output(command)
}

// LoadDemo adds the test image under a name with a tag, and with a default command.
func (d *Dockerd) LoadDemo(name string, command ...string) error {
	archive, _, err := DemoImage{Name: name, Command: command}.Archive()
	if err == nil {
		_, err = d.docker(archive, "load")
	}
	return err
}
