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
	// containers asks the runtime for a line on each container and sandbox, which changes if that restarts.
	containers func() []string
}

func newRig(t *testing.T, flags ...string) *rig {
	r := &rig{Node: node.New(t, append(flags, "-sync_frequency=1s", "-max_backoff=1s")...)}
	r.Program, r.LogLines = release.Program("podagent"), 60
	r.Must(os.Mkdir(r.hostPath(""), 0o755))
	return r
}

func onDocker(t *testing.T) *rig {
	engine := testkit.StartDockerd(t, false)
	r := newRig(t, "-docker_endpoint=unix://"+engine.Socket())
	r.Machine, r.SendToken = engine, true
	r.Must(engine.LoadDemo(image, "serve"))
	r.containers = func() []string {
		ids, err := engine.Docker("ps", "--all", "--quiet")
		r.Must(err)
		// One that is removed meanwhile is an error, and leaves the other lines.
		lines, _ := engine.Docker(append([]string{"inspect", "--format={{.Name}} {{.Id}} {{.State.Status}} {{.State.StartedAt}}"}, strings.Fields(ids)...)...)
		return strings.Split(lines, "\n")
	}
	return r
}

func onContainerd(t *testing.T) *rig {
	daemon := testkit.StartContainerd(t)
	r := newRig(t, "-container_runtime_endpoint=unix://"+daemon.Socket(), "-pod_cidr="+daemon.Subnet().String())
	_, err := daemon.ImportDemo(image, "serve")
	r.Must(err)
	r.containers = func() []string {
		ids, err := daemon.Ctr("containers", "list", "--quiet")
		r.Must(err)
		tasks, err := daemon.Ctr("tasks", "list")
		r.Must(err)
		lines := strings.Fields(ids)
		for task := range strings.Lines(tasks) {
			lines = append(lines, strings.Join(strings.Fields(task), " "))
		}
		return lines
	}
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
