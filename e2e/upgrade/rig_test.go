//go:build e2e

package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
)

const image = "localhost/demo:1"

var release testkit.Release

func TestMain(m *testing.M) {
	var err error
	if release, err = testkit.BuildRelease(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	os.Exit(node.WithBinary(func() int {
		return node.WithPodregistry(func() int { return testkit.Isolated(m.Run) })
	}))
}

// rig is the released agent, not yet started, with a runtime of its own.
type rig struct {
	*node.Node
	runtime
}

func newRig(t *testing.T, flags ...string) *rig {
	r := &rig{Node: node.New(t, append(flags, "-sync_frequency=1s", "-max_backoff=1s")...)}
	r.Program, r.LogLines = release.Program("podagent"), 60
	r.Must(os.Mkdir(r.hostPath(""), 0o755))
	return r
}

// hostPath names a file of the directory that pods mount at /host.
func (r *rig) hostPath(name string) string { return filepath.Join(r.Dir, "host", name) }

// manifest reads a file of testdata, and makes the edits: each old text, and then its new one.
func (r *rig) manifest(name string, edits ...string) string {
	r.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	r.Must(err)
	return strings.NewReplacer(
		"$IMAGE", image, "$HOST", fmt.Sprintf("{name: host, hostPath: {path: %q}}", r.hostPath("")), "$MOUNT", "{name: host, mountPath: /host}",
	).Replace(strings.NewReplacer(edits...).Replace(string(content)))
}

// starts returns the word that each container has written as it started, sorted.
func (r *rig) starts() []string {
	content, _ := os.ReadFile(r.hostPath("starts"))
	return slices.Sorted(strings.FieldsSeq(string(content)))
}

// awaitListings gives the agent its chance to do harm: it lists the runtime twice more.
func (r *rig) awaitListings() {
	r.Helper()
	listings := func() int {
		_, rest, _ := strings.Cut(r.Get("/metrics"), "\nkubelet_pleg_relist_duration_seconds_count ")
		text, _, _ := strings.Cut(rest, "\n")
		count, _ := strconv.Atoi(text)
		return count
	}
	earlier := listings()
	r.Eventually("the agent lists the runtime twice", func() bool { return listings() >= earlier+2 })
}

// awaitServed waits until a URL on the machine answers with part.
func (r *rig) awaitServed(url, part string) {
	r.Helper()
	r.Eventually(fmt.Sprintf("%s serves %q", url, part), func() bool {
		got, err := r.Fetch("GET", url, "")
		return err == nil && strings.Contains(got.Body, part)
	})
}
