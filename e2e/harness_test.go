//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
)

// node is one agent with its own root directory, manifest directory and port.
type node struct {
	*testing.T
	root, config, logPath string
	scratch               string
	image                 string
	flags                 []string
	url                   string
	process               *exec.Cmd
	engine                engine
}

// newNode prepares a node that has not started. Its test runs in parallel.
func newNode(t *testing.T, flags ...string) *node {
	t.Parallel()
	dir := scratchDir(t)
	n := &node{T: t, scratch: dir, root: dir + "/root", config: dir + "/manifests", logPath: dir + "/log", image: testkit.Image(t)}
	n.engine = newEngine(n)
	n.flags = slices.Concat([]string{"-root_dir", n.root, "-config", n.config, "-port=0"}, n.engine.flags(), flags)
	n.must(os.Mkdir(n.config, 0o755))
	t.Cleanup(func() {
		n.stop(syscall.SIGKILL)
		if t.Failed() {
			t.Logf("the agent's log:\n%s", n.log())
		}
	})
	return n
}

func startNode(t *testing.T, flags ...string) *node {
	n := newNode(t, flags...)
	n.start()
	return n
}

var serving = regexp.MustCompile(`serving on (\S+)\n`)

func (n *node) start() {
	n.Helper()
	earlier := len(n.log())
	log, err := os.OpenFile(n.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	n.must(err)
	defer log.Close()
	n.process = exec.Command(binary, n.flags...)
	n.process.Stdout, n.process.Stderr = log, log
	n.must(n.process.Start())
	n.eventually("the agent serves", func() bool {
		match := serving.FindStringSubmatch(n.log()[earlier:])
		if match != nil {
			n.url = match[1]
		}
		return match != nil
	})
}

func (n *node) stop(signal syscall.Signal) {
	n.Helper()
	if n.process == nil {
		return
	}
	n.must(n.process.Process.Signal(signal))
	if err := n.process.Wait(); err != nil && signal != syscall.SIGKILL {
		n.Errorf("the agent did not stop cleanly: %v", err)
	}
	n.process = nil
}

// runToExit runs the program with the node's flags and more.
func (n *node) runToExit(flags ...string) (int, string) {
	n.Helper()
	command := exec.CommandContext(n.Context(), binary, append(n.flags, flags...)...)
	output, err := command.CombinedOutput()
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		n.Fatal(err)
	}
	return command.ProcessState.ExitCode(), string(output)
}

func (n *node) log() string {
	content, _ := os.ReadFile(n.logPath)
	return string(content)
}

func (n *node) must(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func (n *node) eventually(what string, condition func() bool) {
	n.Helper()
	testkit.Eventually(n.T, what, condition)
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

func (n *node) writeFile(name, content string) {
	n.Helper()
	n.must(os.WriteFile(filepath.Join(n.config, name), []byte(content), 0o644))
}

type reply struct {
	status int
	header http.Header
	body   string
}

func fetch(method, url, body string) (reply, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(content)}, err
}

func (n *node) try(method, path, body string) reply {
	n.Helper()
	got, err := fetch(method, n.url+path, body)
	n.must(err)
	return got
}

// call returns the body of a reply that has the wanted status.
func (n *node) call(want int, method, path, body string) string {
	n.Helper()
	got := n.try(method, path, body)
	if got.status != want {
		n.Fatalf("%s %s: %d %s; want %d", method, path, got.status, got.body, want)
	}
	return got.body
}

func (n *node) get(path string) string {
	n.Helper()
	return n.call(http.StatusOK, "GET", path, "")
}

// apply posts manifests and waits until their pods are ready.
func (n *node) apply(body string) {
	n.Helper()
	n.call(http.StatusOK, "POST", "/manifests?wait=90s", body)
}

// run runs a command of the demo program in "pod/container".
func (n *node) run(target string, words ...string) string {
	n.Helper()
	return strings.TrimSpace(n.get("/run/" + target + "?cmd=/demo&cmd=" + strings.Join(words, "&cmd=")))
}

func decode[T any](n *node, text string) T {
	n.Helper()
	var value T
	n.must(json.Unmarshal([]byte(text), &value))
	return value
}

func (n *node) status(name string) corev1.PodStatus {
	n.Helper()
	return decode[corev1.Pod](n, n.try("GET", "/pods/default/"+name, "").body).Status
}

// await returns a pod's status once it has containers and the condition holds.
func (n *node) await(name, what string, condition func(corev1.PodStatus) bool) corev1.PodStatus {
	n.Helper()
	return awaitValue(n, "pod "+name+" "+what, func() corev1.PodStatus { return n.status(name) }, func(status corev1.PodStatus) bool {
		return len(status.ContainerStatuses) > 0 && condition(status)
	})
}

func (n *node) awaitReady(name string) corev1.PodStatus {
	n.Helper()
	return n.await(name, "is ready", func(s corev1.PodStatus) bool { return s.Phase == corev1.PodRunning && s.Reason == "" })
}

func (n *node) awaitReason(name, reason string) corev1.PodStatus {
	n.Helper()
	return n.await(name, "shows "+reason, func(s corev1.PodStatus) bool { return s.Reason == reason })
}

func (n *node) awaitBody(path, part string) {
	n.Helper()
	n.eventually(path+" shows "+part, func() bool { return strings.Contains(n.try("GET", path, "").body, part) })
}

// awaitServing waits until a published port answers with part.
func (n *node) awaitServing(port int, part string) {
	n.Helper()
	n.eventually("the pod serves "+part, func() bool {
		got, err := fetch("GET", fmt.Sprintf("http://127.0.0.1:%d/", port), "")
		return err == nil && strings.Contains(got.body, part)
	})
}
