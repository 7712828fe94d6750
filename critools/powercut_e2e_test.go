//go:build e2e

package critools

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"podagent/agent/container"
	"podagent/internal/runtimes/cni"
	"podagent/internal/testkit"
)

func TestRemovalAfterAPowerCut(t *testing.T) {
	t.Parallel()
	containerd := testkit.StartContainerd(t)
	r, other := onContainerd(t, containerd.Socket()), onContainerd(t, containerd.Socket())
	// runAndCut returns a sandbox whose process is dead and whose files are empty.
	runAndCut := func(owner *Runtime) (container.ID, []string) {
		id := must(owner.RunPod(t.Context(), webConfig()))(t)
		status := must(owner.SandboxStatus(t.Context(), id))(t)
		check(t, syscall.Kill(status.PID, syscall.SIGKILL))
		testkit.Eventually(t, "the sandbox has ended", func() bool { return stopped(owner.sandboxRuns(context.Background(), id)) })
		files := append(cni.Results(cni.ResultsDir, string(id)), filepath.Join(filepath.Dir(containerd.Socket()), "addresses", "pods", status.IP))
		for _, path := range files {
			check(t, os.Truncate(path, 0))
		}
		if len(files) < 2 {
			t.Fatal("containerd keeps no results")
		}
		return id, files
	}
	ours, ourFiles := runAndCut(r)
	theirs, theirFiles := runAndCut(other)
	check(t, containerd.Reboot())
	for _, each := range []*Runtime{r, other} {
		testkit.Eventually(t, "the connection is back", func() bool { return failure(each.ListPods(t.Context(), "")) == nil })
	}

	check(t, r.RemovePod(t.Context(), ours))
	check(t, r.RemovePod(t.Context(), theirs))
	for _, path := range ourFiles {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s is left", path)
		}
	}
	for _, path := range theirFiles {
		must(os.Stat(path))(t)
	}
}
