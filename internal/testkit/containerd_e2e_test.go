//go:build e2e

package testkit

import (
	"bufio"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// guestVariable makes the test program run a container, and then "return" or "hang".
const guestVariable = "PODAGENT_TEST_GUEST"

func TestMain(m *testing.M) {
	if os.Getenv(guestVariable) == "" {
		os.Exit(m.Run())
	}
	os.Exit(WithContainerd("containerd", abandonContainer))
}

// abandonContainer prints its TMPDIR, whose name is in each of its processes' cgroups.
func abandonContainer(c *Containerd) int {
	image, err := BuildImage()
	if err == nil {
		_, err = c.Ctr("run", "--detach", "docker.io/library/"+image, "abandoned")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	fmt.Println(os.TempDir())
	if os.Getenv(guestVariable) == "hang" {
		time.Sleep(5 * patience)
	}
	return 0
}

// traces lists the processes, cgroups, mounts and files of a guest, by kind.
func traces(scratch string) map[string][]string {
	name, found := filepath.Base(scratch), map[string][]string{}
	for kind, pattern := range map[string]string{"process": "/proc/[0-9]*/cgroup", "mount": "/proc/[0-9]*/mountinfo"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), name) {
				found[kind] = append(found[kind], path)
			}
		}
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == name {
			found["cgroup"] = append(found["cgroup"], path)
		}
		return nil
	})
	if _, err := os.Stat(scratch); err == nil {
		found["file"] = []string{scratch}
	}
	return found
}

func startGuest(t *testing.T, ending string) (guest *exec.Cmd, scratch string) {
	t.Helper()
	guest = exec.CommandContext(t.Context(), os.Args[0])
	guest.Env, guest.Stderr = append(os.Environ(), guestVariable+"="+ending), os.Stderr
	stdout, err := guest.StdoutPipe()
	if err == nil {
		err = guest.Start()
	}
	if err == nil {
		scratch, err = bufio.NewReader(stdout).ReadString('\n')
	}
	if err != nil {
		t.Fatalf("the guest runs no container: %v", err)
	}
	return guest, strings.TrimSpace(scratch)
}

func TestContainerdLeavesNothingWhenItsWorkReturns(t *testing.T) {
	t.Parallel()
	guest, scratch := startGuest(t, "return")
	if err := guest.Wait(); err != nil {
		t.Error(err)
	}
	if left := traces(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestContainerdLeavesNothingWhenItsProgramIsEnded(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		guest, scratch := startGuest(t, "hang")
		if seen := traces(scratch); len(seen) != 4 {
			t.Errorf("a running guest shows only %v", seen)
		}
		if err := guest.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		if guest.Wait() == nil {
			t.Errorf("%v counts as a success", signal)
		}
		Eventually(t, "nothing is left after "+signal.String(), func() bool { return len(traces(scratch)) == 0 })
	}
}
