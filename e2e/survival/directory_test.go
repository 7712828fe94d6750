//go:build e2e

package survival

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// noRescan leaves only inotify to tell of changes.
const noRescan = "-file_check_frequency=1h"

// outlast checks that the pod "web" lives through a fault of its directory, and a restart of the agent during it.
func (r rig) outlast(problem string) {
	r.Helper()
	undisturbed := r.witness("web")
	r.AwaitBody("/manifests", problem)
	r.Kill()
	r.Start()
	r.AwaitBody("/manifests", problem)
	r.AwaitBody("/events", problem)
	// This takes longer than a removal is put off.
	r.Apply(r.podWith("timer", "restartPolicy: Never,", "args: [sleep, 3s]"))
	r.AwaitBody("/pods/default/timer", "Succeeded")
	undisturbed()
	if !r.greets("web", "one") {
		r.Fatal("the pod does not serve")
	}
}

func TestManifestDirectoryIsUnmounted(t *testing.T) {
	r := newRig(t, noRescan)
	r.mountTmpfs(r.Config, "size=1m")
	r.WriteFile("web.yaml", r.pod("web", "one"))
	r.Start()
	r.awaitGreeting("web", "one")
	r.Must(unix.Unmount(r.Config, unix.MNT_DETACH))
	// No inotify event tells of a mount.
	r.Flags = []string{"-file_check_frequency=200ms"}
	r.outlast("is no longer mounted")

	r.mountTmpfs(r.Config, "size=1m")
	r.WriteFile("web.yaml", r.pod("web", "two"))
	r.awaitGreeting("web", "two")
}

func TestManifestsLoseTheirPermissions(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		path string
		mode os.FileMode
	}{"directory": {".", 0}, "directory that can only be listed": {".", 0o400}, "file": {"web.yaml", 0}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, noRescan)
			r.wrap("setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all")
			r.WriteFile("web.yaml", r.pod("web", "one"))
			r.Start()
			r.awaitGreeting("web", "one")
			path := filepath.Join(r.Config, test.path)
			r.Must(os.Chmod(path, test.mode))
			r.outlast("permission denied")

			r.WriteFile("web.yaml", r.pod("web", "two"))
			r.Must(os.Chmod(path, 0o700))
			r.awaitGreeting("web", "two")
		})
	}
}

func TestManifestDirectoryIsReplaced(t *testing.T) {
	r := newRig(t, noRescan)
	r.WriteFile("web.yaml", r.pod("web", "one"))
	r.WriteFile("dropped.yaml", r.pod("dropped", "one"))
	r.Start()
	r.awaitGreeting("web", "one")
	r.awaitGreeting("dropped", "one")
	undisturbed := r.witness("web")
	r.Must(os.Rename(r.Config, r.Config+".old"))
	r.outlast("no such file or directory")

	next := r.Config + ".next"
	r.Must(os.Mkdir(next, 0o755))
	r.Must(os.WriteFile(filepath.Join(next, "renamed.yaml"), []byte(r.pod("web", "one")), 0o644))
	r.Must(os.Rename(next, r.Config))
	r.Eventually("the pod that the new directory lacks is removed", func() bool { return len(r.containers("dropped")) == 0 })
	r.AwaitReady("web")
	undisturbed()
	r.WriteFile("renamed.yaml", r.pod("web", "two"))
	r.awaitGreeting("web", "two")
}

func TestInotifyOverflows(t *testing.T) {
	r := newRig(t, noRescan)
	r.WriteFile("all.yaml", r.pod("steady", "one")+r.pod("edited", "one"))
	r.WriteFile("dropped.yaml", r.pod("dropped", "one"))
	r.Start()
	for _, pod := range []string{"steady", "edited", "dropped"} {
		r.awaitGreeting(pod, "one")
	}
	undisturbed := r.witness("steady")
	setting, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	r.Must(err)
	queue, err := strconv.Atoi(strings.TrimSpace(string(setting)))
	r.Must(err)

	r.Must(unix.Kill(r.PID(), unix.SIGSTOP))
	r.Eventually("the agent is stopped", func() bool {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", r.PID()))
		return strings.Contains(string(stat), ") T ")
	})
	// The queue fills with events that the agent ignores, so only the overflow tells it of the rest.
	// The names alternate, since the kernel merges equal events.
	noise := []string{".a", ".b"}
	r.WriteFile(noise[0], "")
	r.WriteFile(noise[1], "")
	for i := range queue + 1000 {
		r.Must(os.Chmod(filepath.Join(r.Config, noise[i%2]), 0o600))
	}
	r.WriteFile("all.yaml", r.pod("steady", "one")+r.pod("edited", "two"))
	r.Must(os.Remove(filepath.Join(r.Config, "dropped.yaml")))
	r.Must(unix.Kill(r.PID(), unix.SIGCONT))

	r.awaitGreeting("edited", "two")
	r.Eventually("the deleted file's pod is removed", func() bool { return len(r.containers("dropped")) == 0 })
	r.WriteFile("all.yaml", r.pod("steady", "one")+r.pod("edited", "three"))
	r.awaitGreeting("edited", "three")
	undisturbed()
}
