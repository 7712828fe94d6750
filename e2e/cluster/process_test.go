//go:build e2e

package cluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"podagent/internal/testkit"
)

// logLines is how much of each log a failure prints.
const logLines = 20

// process is a server beside the test, which can be killed and started again.
type process struct {
	name, logPath string
	args, env     []string
	running       *exec.Cmd
}

func newProcess(t testing.TB, name string, args ...string) *process {
	p := &process{name: name, logPath: filepath.Join(t.TempDir(), "log"), args: args}
	t.Cleanup(func() {
		p.kill()
		if log := p.log(); t.Failed() && log != "" {
			t.Logf("the log of %s:\n%s", name, testkit.LastLines(log, logLines))
		}
	})
	return p
}

func (p *process) start(t testing.TB) {
	t.Helper()
	log, err := os.OpenFile(p.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	command := exec.Command(p.args[0], p.args[1:]...)
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), p.env...), log, log
	if err := command.Start(); err != nil {
		t.Fatalf("cannot start %s: %v", p.name, err)
	}
	p.running = command
}

// kill is kill -9.
func (p *process) kill() {
	if p.running != nil {
		_ = p.running.Process.Kill()
		_ = p.running.Wait()
		p.running = nil
	}
}

func (p *process) log() string {
	content, _ := os.ReadFile(p.logPath)
	return string(content)
}
