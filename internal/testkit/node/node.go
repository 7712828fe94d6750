// Package node drives the built agent as a user would: as a process, over HTTP.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"podagent/internal/testkit"
	"podagent/internal/testkit/isolate"
)

// requestLimit outlasts the longest ?wait= that is sent.
const requestLimit = 4 * time.Minute

// Machine is a set of namespaces for an agent to run in.
type Machine interface {
	// Launch is command.Start there.
	Launch(command *exec.Cmd) error
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

type thisMachine struct{ net.Dialer }

func (*thisMachine) Launch(command *exec.Cmd) error {
	if isolate.Outside() {
		return errors.New("an agent would change this machine's network; the test needs a TestMain that calls testkit.WithDocker or testkit.Isolated")
	}
	return command.Start()
}

// Node is one agent with its own root directory, manifest directory and port.
// Its fields may be changed while the agent does not run.
type Node struct {
	testing.TB
	// Dir holds Root, Config and the log, and is deleted when the test ends.
	Dir, Root, Config string
	// Program is what Start runs. Empty is Binary.
	Program string
	// Flags follow -root_dir, -config and -port.
	Flags   []string
	Machine Machine
	// SendToken is for an agent that cannot see the test's process, and so does not trust it.
	SendToken bool
	// LogLines is how much of the log's end a failed test prints. 0 is all of it.
	LogLines int
	// URL changes with each start.
	URL string

	process *exec.Cmd
}

// New prepares a node that has not started. Removing its containers is up to
// the caller: see OnDocker.
func New(t testing.TB, flags ...string) *Node {
	t.Helper()
	n := &Node{TB: t, Flags: flags, Machine: &thisMachine{}}
	dir, err := os.MkdirTemp("", "podagent-node")
	n.Must(err)
	// The agent's owner label and the table of mounts name the real path.
	dir, err = filepath.EvalSymlinks(dir)
	n.Must(err)
	n.Dir, n.Root, n.Config = dir, filepath.Join(dir, "root"), filepath.Join(dir, "manifests")
	t.Cleanup(func() {
		n.Kill()
		if t.Failed() {
			t.Logf("the agent's log:\n%s", testkit.LastLines(n.Log(), n.LogLines))
		}
		n.Must(testkit.RemoveTree(dir))
	})
	n.Must(os.Mkdir(n.Config, 0o755))
	return n
}

// OnDocker is New for the Docker of testkit.WithDocker, which it cleans up.
func OnDocker(t testing.TB, flags ...string) *Node {
	t.Helper()
	n := New(t, flags...)
	testkit.CleanUpOwner(t, n.Root)
	t.Cleanup(n.Kill)
	return n
}

// NewRegistry is New for a podregistry with its own etcd on loopback, which is started and called as an agent is.
func NewRegistry(t testing.TB, program string) *Node {
	t.Helper()
	n := New(t, "-etcd_address=127.0.0.1", fmt.Sprint("-etcd_port=", testkit.FreePort(t)))
	n.Program, n.Config = program, ""
	return n
}

// Arguments returns all the flags that Start gives the agent.
func (n *Node) Arguments() []string {
	if n.Config == "" {
		return slices.Concat([]string{"-root_dir", n.Root, "-port=0"}, n.Flags)
	}
	return slices.Concat([]string{"-root_dir", n.Root, "-config", n.Config, "-port=0"}, n.Flags)
}

var serving = regexp.MustCompile(`serving on (\S+)\n`)

// Start starts the agent, and waits until it serves.
func (n *Node) Start() {
	n.Helper()
	if n.process != nil {
		n.Fatal("the agent already runs")
	}
	earlier := len(n.Log())
	log, err := os.OpenFile(n.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	n.Must(err)
	defer func() { _ = log.Close() }()
	command := exec.Command(cmp.Or(n.Program, Binary()), n.Arguments()...)
	command.Stdout, command.Stderr = log, log
	n.Must(n.Machine.Launch(command))
	n.process = command
	n.Eventually("the agent serves", func() bool {
		match := serving.FindStringSubmatch(n.Log()[earlier:])
		if match != nil {
			n.URL = match[1]
		}
		return match != nil
	})
}

// Stop ends the agent with SIGTERM, and expects a clean exit.
func (n *Node) Stop() {
	n.Helper()
	if err := n.end(syscall.SIGTERM); err != nil {
		n.Errorf("the agent did not stop cleanly: %v", err)
	}
}

// Kill ends the agent with SIGKILL, if it runs.
func (n *Node) Kill() { _ = n.end(syscall.SIGKILL) }

func (n *Node) end(signal syscall.Signal) error {
	process := n.process
	if process == nil {
		return nil
	}
	n.process = nil
	_ = process.Process.Signal(signal)
	return process.Wait()
}

// PID returns the process ID of the running agent.
func (n *Node) PID() int { return n.process.Process.Pid }

func (n *Node) logPath() string { return filepath.Join(n.Dir, "log") }

// Log returns what the agent has printed, over all its starts.
func (n *Node) Log() string {
	content, _ := os.ReadFile(n.logPath())
	return string(content)
}

// WriteFile writes a file in the manifest directory.
func (n *Node) WriteFile(name, content string) {
	n.Helper()
	n.Must(os.WriteFile(filepath.Join(n.Config, name), []byte(content), 0o644))
}

// Must ends the test on an error.
func (n *Node) Must(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

// Eventually is testkit.Eventually.
func (n *Node) Eventually(what string, condition func() bool) {
	n.Helper()
	testkit.Eventually(n.TB, what, condition)
}

func (n *Node) client() *http.Client {
	return &http.Client{Timeout: requestLimit, Transport: &http.Transport{DialContext: n.Machine.DialContext, DisableKeepAlives: true}}
}
