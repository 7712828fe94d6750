//go:build e2e

package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"podagent/internal/testkit"
	testnode "podagent/internal/testkit/node"

	"golang.org/x/sys/unix"
)

// hostDir is a directory of the test's, for pods to mount.
type hostDir struct {
	n    *node
	path string
}

// mountHost mounts the volume of a hostDir at /host.
const mountHost = "volumeMounts: [{name: host, mountPath: /host}]"

func (n *node) newHostDir() hostDir {
	n.Helper()
	path, err := os.MkdirTemp(n.Dir, "host")
	n.Must(err)
	n.Must(os.Chmod(path, 0o755))
	return hostDir{n, path}
}

// volumes declares the directory as a pod's one volume, named host.
func (d hostDir) volumes() string {
	return "volumes: [{name: host, hostPath: {path: " + d.path + "}}]"
}

func (d hostDir) join(name string) string {
	return filepath.Join(d.path, name)
}

func (d hostDir) write(name, content string) {
	d.n.Helper()
	d.n.Must(os.MkdirAll(filepath.Dir(d.join(name)), 0o755))
	d.n.Must(os.WriteFile(d.join(name), []byte(content), 0o644))
}

// read returns nothing for a file that is missing.
func (d hostDir) read(name string) string {
	d.n.Helper()
	content, err := os.ReadFile(d.join(name))
	if !errors.Is(err, fs.ErrNotExist) {
		d.n.Must(err)
	}
	return string(content)
}

func (n *node) expectAbsent(path string) {
	n.Helper()
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		n.Errorf("%s should not exist: %v", path, err)
	}
}

func (n *node) expectNoMounts() {
	n.Helper()
	if points, err := testkit.MountsUnder(n.Root); err != nil || len(points) > 0 {
		n.Errorf("still mounted: %v, %v", points, err)
	}
}

func TestCleanUpNeverDeletesThroughAMount(t *testing.T) {
	kept := t.TempDir()
	precious := filepath.Join(kept, "precious")
	if err := os.WriteFile(precious, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	var scratch string
	t.Run("node", func(t *testing.T) {
		scratch = testnode.New(t).Dir
		for range 2 {
			if err := unix.Mount(kept, scratch, "", unix.MS_BIND, ""); err != nil {
				t.Fatal(err)
			}
		}
	})
	if _, err := os.Stat(precious); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(scratch); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is left: %v", scratch, err)
	}
}
