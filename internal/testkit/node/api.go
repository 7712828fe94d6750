package node

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Reply is an HTTP response, read to its end.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Fetch sends a request from the node's machine. It never ends the test, so any goroutine may call it.
func (n *Node) Fetch(method, url, body string) (Reply, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	if n.SendToken && strings.HasPrefix(url, n.URL+"/") {
		token, err := os.ReadFile(filepath.Join(n.Root, "tokens", "admin"))
		if err != nil {
			return Reply{}, err
		}
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	}
	response, err := n.client().Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	return Reply{response.StatusCode, response.Header, string(content)}, err
}

// Try returns the agent's reply, whatever its status.
func (n *Node) Try(method, path, body string) Reply {
	n.Helper()
	got, err := n.Fetch(method, n.URL+path, body)
	n.Must(err)
	return got
}

// Call returns the body of a reply that has the wanted status.
func (n *Node) Call(want int, method, path, body string) string {
	n.Helper()
	got := n.Try(method, path, body)
	if got.Status != want {
		n.Fatalf("%s %s: %d %s; want %d", method, path, got.Status, got.Body, want)
	}
	return got.Body
}

// Get returns the body of a 200.
func (n *Node) Get(path string) string {
	n.Helper()
	return n.Call(http.StatusOK, "GET", path, "")
}

// Post declares manifests and returns the reply, without waiting for their pods.
func (n *Node) Post(manifests string) string {
	n.Helper()
	return n.Call(http.StatusOK, "POST", "/manifests", manifests)
}

// Apply declares manifests and waits until their pods are ready.
func (n *Node) Apply(manifests string) {
	n.Helper()
	n.Call(http.StatusOK, "POST", "/manifests?wait=3m", manifests)
}

// Status returns the status of a pod in the default namespace, which is empty if there is no such pod.
func (n *Node) Status(pod string) corev1.PodStatus {
	n.Helper()
	got := n.Try("GET", "/pods/default/"+pod, "")
	var found corev1.Pod
	if got.Status != http.StatusNotFound {
		n.Must(json.Unmarshal([]byte(got.Body), &found))
	}
	return found.Status
}

// Await returns a pod's status once it has containers and the condition holds.
func (n *Node) Await(pod, what string, condition func(corev1.PodStatus) bool) corev1.PodStatus {
	n.Helper()
	var status corev1.PodStatus
	held := false
	defer func() {
		if !held {
			text, _ := json.Marshal(status)
			n.Logf("the last status of %s: %s", pod, text)
		}
	}()
	n.Eventually("pod "+pod+" "+what, func() bool {
		status = n.Status(pod)
		held = len(status.ContainerStatuses) > 0 && condition(status)
		return held
	})
	return status
}

// Ready says that a pod runs as declared, with nothing to report.
func Ready(status corev1.PodStatus) bool {
	return status.Phase == corev1.PodRunning && status.Reason == ""
}

// AwaitReady waits until a pod is Ready.
func (n *Node) AwaitReady(pod string) corev1.PodStatus {
	n.Helper()
	return n.Await(pod, "is ready", Ready)
}

// AwaitBody waits until the reply to a GET of path holds part.
func (n *Node) AwaitBody(path, part string) {
	n.Helper()
	n.Eventually(path+" shows "+part, func() bool { return strings.Contains(n.Try("GET", path, "").Body, part) })
}
