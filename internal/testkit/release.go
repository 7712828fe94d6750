package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// ReleasedCommit is the last release, which today's code must stay compatible with.
const ReleasedCommit = "e5dd9708cd15dc8c30d31898061b6d5fc2ecdc5f"

// Release is the released code, and the programs built from it.
type Release struct{ dir string }

// BuildRelease takes the release from this repository's history. Only the first
// call on a machine builds it, and that may have to download modules.
func BuildRelease() (Release, error) {
	root, err := repoRoot()
	if err != nil {
		return Release{}, err
	}
	dir, err := cached(fmt.Sprintf("release-%.12s-%s", ReleasedCommit, runtime.Version()), func(dir string) error {
		release := Release{dir}
		if err := extractRelease(root, release.Source()); err != nil {
			return err
		}
		return compile(release.Source(), "./cmd/...", dir)
	})
	return Release{dir}, err
}

// Source returns the root of the released module.
func (r Release) Source() string { return filepath.Join(r.dir, "source") }

// Program returns the path of a released program, such as podagent.
func (r Release) Program(name string) string { return filepath.Join(r.dir, name) }

func extractRelease(root, dir string) error {
	archive := dir + ".tar"
	defer func() { _ = os.Remove(archive) }()
	if _, err := output(exec.Command("git", "-C", root, "archive", "--output", archive, ReleasedCommit)); err != nil {
		return fmt.Errorf("cannot read the released commit %.7s: work in a git clone, and run `git fetch --unshallow` if it is shallow (%w)", ReleasedCommit, err)
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	_, err := output(exec.Command("tar", "-xf", archive, "-C", dir))
	return err
}
