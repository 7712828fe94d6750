//go:build e2e

package source

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const inNamespace = "PODAGENT_TEST_IN_MOUNT_NAMESPACE"

// rerunInMountNamespace keeps the test's mounts off the machine.
func rerunInMountNamespace(t *testing.T) {
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inNamespace+"=1")
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		child.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
	}
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("failed in a mount namespace, which takes root or unprivileged user namespaces: %v\n%s", err, output)
	}
}

func TestRealUnmount(t *testing.T) {
	if os.Getenv(inNamespace) == "" {
		rerunInMountNamespace(t)
		return
	}
	config := DirectoryConfig{Path: t.TempDir() + "/my pods", StateDir: t.TempDir(), RescanEvery: never}
	must(t, os.Mkdir(config.Path, 0o755))
	mountWith := func(name string) {
		staging := t.TempDir()
		must(t, unix.Mount("tmpfs", staging, "tmpfs", 0, ""))
		save(t, staging+"/a.yaml", pod(name))
		must(t, unix.Mount(staging, config.Path, "", unix.MS_BIND, ""))
		must(t, unix.Unmount(staging, unix.MNT_DETACH))
	}

	mountWith("a")
	first := record(t, NewDirectory(config))
	first.await("a.yaml=a")
	must(t, unix.Unmount(config.Path, unix.MNT_DETACH))
	expectError(t, first.await("ERR").Err, "(tmpfs) is no longer mounted")
	first.stop()

	config.RescanEvery = often
	second := record(t, NewDirectory(config))
	second.await("ERR")
	mountWith("b")
	second.await("a.yaml=b")
	must(t, unix.Unmount(config.Path, unix.MNT_DETACH))
	second.await("ERR")
	if slices.Contains(append(first.history(), second.history()...), "") {
		t.Error("the mount point was reported as an empty directory")
	}
	must(t, os.Remove(config.StateDir+"/"+mountFileName))
	second.await("")
}
