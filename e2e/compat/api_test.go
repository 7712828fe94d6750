//go:build e2e

package compat

import (
	"os"
	"os/exec"
	"testing"

	"github.com/google/go-cmp/cmp"

	"podagent/internal/testkit"
)

func apidiff(t *testing.T, before, after string) (string, error) {
	command := exec.Command(testkit.Tool(t, "apidiff"), before, after)
	// As the programs are built, so that no package is compiled again.
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-tags=grpcnotrace -trimpath -buildvcs=false")
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestGoAPIIsKept(t *testing.T) {
	t.Parallel()
	if output, err := apidiff(t, release.Source(), testkit.RepoRoot(t)); err != nil {
		t.Errorf("a program that imports the release could break (%v):\n%s", err, output)
	}
}

// The internal package has moved as well, which breaks nothing.
func TestAPIDiffFollowsInternalTypes(t *testing.T) {
	t.Parallel()
	const want = `example/internal/second.Backend.Close: added
example/api.Gone: removed
example/internal/first.Port.Number: changed from int to string
example/internal/first.Service.Name: removed
`
	got, err := apidiff(t, "testdata/old", "testdata/new")
	if diff := cmp.Diff(want, got); diff != "" || err == nil {
		t.Errorf("apidiff ended with %v (-want +got):\n%s", err, diff)
	}
}
