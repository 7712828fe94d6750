package testkit

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"podagent/internal/testkit/isolate"
)

// logVariable names a file for containerd's log, which otherwise goes with the run.
const logVariable = "PODAGENT_TEST_CONTAINERD_LOG"

// Containerd is a private containerd with CNI, the test image and the sandbox image.
type Containerd struct {
	dir     string
	bridge  string
	subnet  netip.Prefix
	process *os.Process
	exited  chan struct{}
	// agentPlugin is empty on a bridge.
	agentPlugin string
}

// shared is the containerd of this process, if it has one.
var shared *Containerd

// RunWithContainerd is for TestMain. It runs the tests in namespaces of their
// own, beside a private containerd, and returns their exit code.
func RunWithContainerd(m *testing.M) int {
	return WithContainerd("/run/podagent-test", func(*Containerd) int { return m.Run() })
}

// WithContainerd is RunWithContainerd for programs; see isolate.Run. containerd
// keeps its files in dir, which is taken to be in the run's TMPDIR if relative.
func WithContainerd(dir string, work func(*Containerd) int) int {
	return Isolated(func() int {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(os.TempDir(), dir)
		}
		shared = &Containerd{dir: dir, bridge: "cni0", subnet: netip.MustParsePrefix(PodSubnet)}
		if err := shared.setUp(); err != nil {
			return cannotStart(err)
		}
		return work(shared)
	})
}

// Isolated is isolate.Run for work that calls StartContainerd.
func Isolated(work func() int) int {
	if isolate.Outside() {
		if err := prepareContainerd(); err != nil {
			return cannotStart(err)
		}
	}
	return isolate.Run(work)
}

func cannotStart(err error) (exitCode int) {
	fmt.Fprintln(os.Stderr, "cannot start a private containerd:", err)
	return 1
}

func (c *Containerd) setUp() error {
	for _, step := range []func() error{c.writeConfig, c.Start, c.checkEngines, c.importImages} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// prepareContainerd fills the cache while modules can still be downloaded.
func prepareContainerd() error {
	if err := useEngines("containerd"); err != nil {
		return err
	}
	for _, program := range []string{"containerd", "ctr", "runc", "iptables", "ip"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%w; install containerd, runc, iptables and iproute2", err)
		}
	}
	_, pluginsErr := cniPlugins()
	_, _, demoErr := demoProgram()
	return errors.Join(pluginsErr, demoErr)
}

// SharedContainerd returns the containerd that RunWithContainerd started. A
// test that stops it must not be parallel, and must start it again.
func SharedContainerd(t testing.TB) *Containerd {
	t.Helper()
	if shared == nil {
		t.Fatal("this test needs a TestMain that calls testkit.RunWithContainerd")
	}
	return shared
}

// ContainerdSocket returns the path of the private containerd's socket.
func ContainerdSocket(t testing.TB) string {
	t.Helper()
	return SharedContainerd(t).Socket()
}

// Ctr runs ctr on the private containerd, in the namespace of CRI, and returns
// its standard output, trimmed. A failure ends the test.
func Ctr(t testing.TB, args ...string) string {
	t.Helper()
	output, err := SharedContainerd(t).Ctr(args...)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

// Socket returns the path that it listens on.
func (c *Containerd) Socket() string { return filepath.Join(c.dir, "containerd.sock") }

// Ctr is the function Ctr for programs, and for commands that may fail.
func (c *Containerd) Ctr(args ...string) (string, error) { return output(c.ctrCommand(args...)) }

func (c *Containerd) ctrCommand(args ...string) *exec.Cmd {
	return exec.Command("ctr", append([]string{"--address", c.Socket(), "--namespace", "k8s.io"}, args...)...)
}

// Start starts the daemon, again after Stop, and waits until it listens.
func (c *Containerd) Start() error {
	if c.process != nil {
		return errors.New("containerd already runs")
	}
	log, err := os.OpenFile(c.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	command := exec.Command("containerd", "--config", c.configPath())
	command.Stdout, command.Stderr = log, log
	// The machine's proxies are out of reach.
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + os.TempDir()}
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	c.process, c.exited = command.Process, exited
	go func() {
		_ = command.Wait()
		close(exited)
	}()
	if err := c.awaitListening(); err != nil {
		c.Stop(syscall.SIGKILL)
		return fmt.Errorf("%w; its log:\n%s", err, c.Log())
	}
	return nil
}

func (c *Containerd) logPath() string {
	return cmp.Or(os.Getenv(logVariable), filepath.Join(c.dir, "log"))
}

// Log returns what the daemon has printed.
func (c *Containerd) Log() string {
	content, _ := os.ReadFile(c.logPath())
	return string(content)
}

func (c *Containerd) awaitListening() error {
	deadline := time.After(patience)
	for {
		if connection, err := net.Dial("unix", c.Socket()); err == nil {
			return connection.Close()
		}
		select {
		case <-c.exited:
			return errors.New("containerd exited")
		case <-deadline:
			return fmt.Errorf("containerd does not listen after %v", patience)
		case <-time.After(pollInterval):
		}
	}
}

// Stop ends the daemon with signal and waits for it. Its containers go on.
func (c *Containerd) Stop(signal syscall.Signal) {
	if c.process != nil {
		_ = c.process.Signal(signal)
		<-c.exited
		c.process = nil
	}
}
