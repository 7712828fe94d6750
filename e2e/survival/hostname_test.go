//go:build e2e

package survival

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"podagent/internal/testkit/node"
)

// namedMachine is a thread with a UTS namespace of its own, which the agent inherits.
type namedMachine struct {
	node.Machine
	tasks chan func()
}

func newNamedMachine(r rig) namedMachine {
	r.Helper()
	m := namedMachine{r.Machine, make(chan func())}
	unshared := make(chan error)
	go func() {
		// It is never unlocked, so the thread ends with the goroutine.
		runtime.LockOSThread()
		err := unix.Unshare(unix.CLONE_NEWUTS)
		if unshared <- err; err != nil {
			return
		}
		for task := range m.tasks {
			task()
		}
	}()
	r.Must(<-unshared)
	r.Cleanup(func() { close(m.tasks) })
	return m
}

func (m namedMachine) do(task func() error) error {
	result := make(chan error)
	m.tasks <- func() { result <- task() }
	return <-result
}

func (m namedMachine) Launch(command *exec.Cmd) error { return m.do(command.Start) }

func (m namedMachine) rename(name string) error {
	return m.do(func() error { return unix.Sethostname([]byte(name)) })
}

// verifyCertificate shakes hands as a client that holds certificate, and whose clock shows now.
func (r rig) verifyCertificate(certificate []byte, name string, now time.Time) {
	r.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	_, address, _ := strings.Cut(r.URL, "://")
	conn, err := tls.Dial("tcp", address, &tls.Config{RootCAs: roots, ServerName: name, Time: func() time.Time { return now }})
	r.Must(err)
	_ = conn.Close()
}

func (r rig) certificate() []byte {
	r.Helper()
	content, err := os.ReadFile(filepath.Join(r.Root, "tls", "cert.pem"))
	r.Must(err)
	return content
}

func TestHostnameChanges(t *testing.T) {
	r := newRig(t)
	machine := newNamedMachine(r)
	r.Machine = machine
	r.Must(machine.rename("before"))
	r.WriteFile("filed.yaml", r.pod("filed", "one"))
	r.Start()
	r.Apply(r.deployment("replica", "one") + r.podWith("reader", "", "args: [serve], env: [{name: MESSAGE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]") +
		fmt.Sprintf("---\n{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: daemon}, spec: {selector: {matchLabels: {app: daemon}}, template: {metadata: {labels: {app: daemon}}, spec: %s}}}\n",
			r.podSpec("hostNetwork: true,", "args: [sleep]")))
	r.awaitGreeting("filed", "one")
	r.awaitGreeting("reader", "before")
	undisturbed := r.witness("")

	r.Must(machine.rename("after"))
	r.verifyCertificate(r.certificate(), "before", time.Now())
	r.Stop()
	r.Start()
	r.verifyCertificate(r.certificate(), "after", time.Now())
	r.awaitGreeting("filed", "one")
	r.awaitGreeting("reader", "before")
	r.Apply(r.deployment("replica", "one"))
	undisturbed()

	r.crash("reader")
	r.awaitGreeting("reader", "after")
}
