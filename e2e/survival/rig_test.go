//go:build e2e

package survival

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
)

func TestMain(m *testing.M) {
	os.Exit(node.WithBinary(func() int { return testkit.WithDocker(m.Run, testkit.NeedModules(".")) }))
}

// rig is an agent on the package's private Docker.
type rig struct {
	*node.Node
	image string
}

// newRig makes the test parallel. The agent has not started.
func newRig(t *testing.T, flags ...string) rig {
	t.Helper()
	t.Parallel()
	return rig{node.OnDocker(t, flags...), testkit.Image(t)}
}

// pod declares a web server whose greeting ends in message.
func (r rig) pod(name, message string) string {
	return r.podWith(name, "", fmt.Sprintf("args: [serve], env: [{name: MESSAGE, value: %q}]", message))
}

// podWith takes further members of the pod's spec, each followed by a comma, and of its container "app".
func (r rig) podWith(name, spec, container string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: %s}\n", name, r.podSpec(spec, container))
}

func (r rig) podSpec(spec, container string) string {
	return fmt.Sprintf("{%s containers: [{name: app, image: %q, %s}]}", spec, r.image, container)
}

func (r rig) deployment(name, message string) string {
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: %s}}}
`, name, r.podSpec("", fmt.Sprintf("args: [serve], env: [{name: MESSAGE, value: %q}]", message)))
}

func configMap(name, value string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %q}}\n", name, value)
}

// greets reports whether a pod answers with that message.
func (r rig) greets(pod, message string) bool {
	ip := r.Status(pod).PodIP
	if ip == "" {
		return false
	}
	reply, err := r.Fetch("GET", "http://"+ip+":8080/", "")
	return err == nil && strings.HasSuffix(reply.Body, ": "+message+"\n")
}

func (r rig) awaitGreeting(pod, message string) {
	r.Helper()
	r.Eventually("pod "+pod+" greets with "+message, func() bool { return node.Ready(r.Status(pod)) && r.greets(pod, message) })
}

// crash kills a pod's container behind the agent's back, and waits for the next one.
func (r rig) crash(pod string) {
	r.Helper()
	before := r.AwaitReady(pod).ContainerStatuses[0]
	testkit.Docker(r.TB, "kill", strings.TrimPrefix(before.ContainerID, "docker://"))
	r.Await(pod, "is restarted", func(status corev1.PodStatus) bool {
		return node.Ready(status) && status.ContainerStatuses[0].RestartCount > before.RestartCount
	})
}

// witness notes what runs of the pods whose names begin as given, and returns a check that just that still runs.
func (r rig) witness(prefixes ...string) (undisturbed func()) {
	r.Helper()
	running := func() map[string]bool {
		ids := map[string]bool{}
		for _, c := range r.containers(prefixes...) {
			if c.State == "running" {
				ids[c.Names[0]] = true
			}
		}
		return ids
	}
	before := running()
	if len(before) == 0 {
		r.Fatalf("nothing of %q runs", prefixes)
	}
	return func() {
		r.Helper()
		if now := running(); !maps.Equal(before, now) {
			r.Fatalf("these ran:\n%v\nand now these do:\n%v", slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(now)))
		}
	}
}

// stateFiles lists the paths under the root directory that end in suffix.
func (r rig) stateFiles(suffix string) []string {
	var paths []string
	// The agent may delete what is being walked.
	_ = filepath.WalkDir(r.Root, func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// mountTmpfs mounts on a path in the node's directory, which unmounts it in the end.
func (r rig) mountTmpfs(path, options string) {
	r.Helper()
	r.Must(os.MkdirAll(path, 0o700))
	r.Must(unix.Mount("tmpfs", path, "tmpfs", 0, options))
}

// launcher is a machine that changes the agent's command before it starts.
type launcher struct {
	node.Machine
	change func(*exec.Cmd)
}

func (l launcher) Launch(command *exec.Cmd) error {
	l.change(command)
	return l.Machine.Launch(command)
}

// wrap has the agent started by a program that replaces itself with it.
func (r rig) wrap(program string, args ...string) {
	r.Helper()
	path, err := exec.LookPath(program)
	r.Must(err)
	r.Machine = launcher{r.Machine, func(command *exec.Cmd) {
		command.Path, command.Args = path, slices.Concat([]string{program}, args, command.Args)
	}}
}
