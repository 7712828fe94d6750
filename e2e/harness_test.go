//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
	testnode "podagent/internal/testkit/node"
)

// node is one agent with the runtime that it drives.
type node struct {
	*testnode.Node
	image  string
	engine engine
}

// newNode prepares a node that has not started. Its test runs in parallel.
func newNode(t *testing.T, flags ...string) *node {
	t.Parallel()
	return newLoneNode(t, usualEngine, flags...)
}

// newLoneNode does not make its test parallel, so that may change the machine that all agents share.
func newLoneNode(t *testing.T, newEngine setUp, flags ...string) *node {
	n := &node{Node: testnode.New(t), image: testkit.Image(t)}
	t.Cleanup(n.dropNetwork)
	n.engine = newEngine(n)
	n.Flags = slices.Concat(n.engine.flags(), flags)
	// The agent must be gone before the engine cleans up.
	t.Cleanup(n.Kill)
	return n
}

func startNode(t *testing.T, flags ...string) *node {
	n := newNode(t, flags...)
	n.Start()
	return n
}

// runToExit runs the program with the node's flags and more.
func (n *node) runToExit(flags ...string) (int, string) {
	n.Helper()
	command := exec.CommandContext(n.Context(), testnode.Binary(), append(n.Arguments(), flags...)...)
	output, err := command.CombinedOutput()
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		n.Fatal(err)
	}
	return command.ProcessState.ExitCode(), string(output)
}

func (n *node) contains(text string, parts ...string) {
	n.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			n.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

// pod returns a v1 Pod with the given members of its spec. IMAGE stands for the
// test image. More members of the metadata may follow the name.
func (n *node) pod(name, spec string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Pod\nmetadata: {name: %s}\nspec: {%s}\n", name, strings.ReplaceAll(spec, "IMAGE", n.image))
}

// simple returns a pod whose one container, c, has the given further members.
func (n *node) simple(name string, members ...string) string {
	return n.pod(name, "containers: [{"+strings.Join(append([]string{"name: c", "image: IMAGE"}, members...), ", ")+"}]")
}

func published(port int) string {
	return fmt.Sprintf("ports: [{name: http, containerPort: 8080, hostPort: %d, hostIP: 127.0.0.1}]", port)
}

// run runs a command of the demo program in "pod/container".
func (n *node) run(target string, words ...string) string {
	n.Helper()
	return strings.TrimSpace(n.Get("/run/" + target + "?cmd=/demo&cmd=" + strings.Join(words, "&cmd=")))
}

func decode[T any](n *node, text string) T {
	n.Helper()
	var value T
	n.Must(json.Unmarshal([]byte(text), &value))
	return value
}

func (n *node) awaitReason(name, reason string) corev1.PodStatus {
	n.Helper()
	return n.Await(name, "shows "+reason, func(s corev1.PodStatus) bool { return s.Reason == reason })
}

// awaitServing waits until a published port answers with part.
func (n *node) awaitServing(port int, part string) {
	n.Helper()
	n.Eventually("the pod serves "+part, func() bool {
		got, err := n.Fetch("GET", fmt.Sprintf("http://127.0.0.1:%d/", port), "")
		return err == nil && strings.Contains(got.Body, part)
	})
}
