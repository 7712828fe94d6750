package sandboximage_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"podagent/internal/runtimes/sandboximage"
	"podagent/internal/testkit"
)

func must[T any](value T, err error) T { return sandboximage.Must(value, err) }

// procField returns the first word after "name:" in a file of /proc/<pid>.
func procField(pid int, file, name string) string {
	content := must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)))
	_, rest, _ := strings.Cut(string(content), "\n"+name+":")
	return strings.Fields(rest)[0]
}

func awaitWaiting(t *testing.T, pid int) {
	t.Helper()
	testkit.Eventually(t, "the program ignores SIGCHLD and sleeps", func() bool {
		var ignored uint64
		must(fmt.Sscanf(procField(pid, "status", "SigIgn"), "%x", &ignored))
		return ignored&(1<<(syscall.SIGCHLD-1)) != 0 && procField(pid, "status", "State") == "S"
	})
}

func TestNativeProgramOutlastsAPauseAndExitsZeroWhenToldToStop(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sandbox")
	if err := os.WriteFile(path, must(sandboximage.Executable(runtime.GOARCH)), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, stop := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		t.Run(stop.String(), func(t *testing.T) {
			command := exec.CommandContext(t.Context(), path)
			if err := command.Start(); err != nil {
				t.Fatal(err)
			}
			pid := command.Process.Pid
			send := func(signal syscall.Signal) {
				if err := command.Process.Signal(signal); err != nil {
					t.Fatal(err)
				}
			}
			awaitWaiting(t, pid)
			send(syscall.SIGSTOP)
			testkit.Eventually(t, "the program is stopped", func() bool { return procField(pid, "status", "State") == "T" })
			send(syscall.SIGCONT)
			awaitWaiting(t, pid)
			send(stop)
			if err := command.Wait(); err != nil {
				t.Errorf("exit: %v", err)
			}
		})
	}
}
