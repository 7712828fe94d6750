package testkit

import (
	"os/exec"
	"path/filepath"
)

// Need fetches something while the network is still in reach, for tests that will run without it.
type Need func() error

// NeedTool is for tests that call Tool.
func NeedTool(name string) Need {
	return func() error {
		_, err := buildTool(name)
		return err
	}
}

// NeedModules is for tests that build or load the packages of the module in dir.
// A relative dir starts at the repository's root.
func NeedModules(dir string) Need {
	return func() error {
		// Unlike `go mod download`, it leaves out what only tests import.
		list := exec.Command("go", "list", "-buildvcs=false", "-deps", "./...")
		list.Dir = dir
		if !filepath.IsAbs(dir) {
			root, err := repoRoot()
			if err != nil {
				return err
			}
			list.Dir = filepath.Join(root, dir)
		}
		_, err := output(list)
		return err
	}
}
