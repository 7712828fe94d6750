//go:build e2e

package sandboximage_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"podagent/internal/runtimes/sandboximage"
	"podagent/internal/testkit"
)

func TestImageLoadsAndHoldsAPodOnDocker(t *testing.T) {
	archive := filepath.Join(t.TempDir(), "image.tar")
	if err := os.WriteFile(archive, sandboximage.ArchiveOf(t, runtime.GOARCH), 0o600); err != nil {
		t.Fatal(err)
	}
	testkit.Docker(t, "load", "--input", archive)
	owner := rand.Text()
	testkit.CleanUpOwner(t, owner)
	run := func(args ...string) string {
		return testkit.Docker(t, append([]string{"run", "--detach", "--pull=never", "--network=none", "--label=podagent.owner=" + owner}, args...)...)
	}
	sandbox := run("--read-only", "--cap-drop=ALL", must(sandboximage.Reference(runtime.GOARCH)))
	pid := must(strconv.Atoi(testkit.Docker(t, "inspect", "--format={{.State.Pid}}", sandbox)))
	awaitWaiting(t, pid)

	if uid := procField(pid, "status", "Uid"); uid == "0" {
		t.Error("it runs as root")
	}
	private := must(strconv.Atoi(procField(pid, "status", "RssAnon")))
	t.Logf("private memory: %d KiB", private)
	if private > 256 {
		t.Errorf("private memory = %d KiB", private)
	}

	neighbour := run("--pid=container:"+sandbox, testkit.Image(t), "sleep")
	testkit.Docker(t, "exec", neighbour, "/demo", "spawn", "await", "/go")
	orphan := 0
	for row := range strings.Lines(testkit.Docker(t, "top", neighbour, "-o", "pid,ppid")) {
		if columns := strings.Fields(row); columns[1] == strconv.Itoa(pid) {
			orphan = must(strconv.Atoi(columns[0]))
		}
	}
	if orphan == 0 {
		t.Fatal("the sandbox adopted no orphan")
	}
	testkit.Docker(t, "exec", neighbour, "/demo", "touch", "/go")
	testkit.Eventually(t, "the orphan is reaped", func() bool {
		_, err := os.Stat(fmt.Sprint("/proc/", orphan))
		return os.IsNotExist(err)
	})

	testkit.Docker(t, "stop", "-t", "60", sandbox)
	if code := testkit.Docker(t, "wait", sandbox); code != "0" {
		t.Errorf("exit code = %s", code)
	}
}
