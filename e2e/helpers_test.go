//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// brisk is the pace of a probe that a test waits for, on however busy a machine.
const brisk = "periodSeconds: 1, timeoutSeconds: 30"

// outlastsAStart is the time of a probe that is meant to run out of it. On
// containerd, a command that only starts after that may not be found and killed.
const outlastsAStart = "timeoutSeconds: 12"

func list(words string) string {
	quoted := strings.Fields(words)
	for i, word := range quoted {
		quoted[i] = strconv.Quote(word)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// demo returns a container that gives words to the demo program, with further members.
func demo(name, words string, members ...string) string {
	return "{" + strings.Join(append([]string{"name: " + name, "image: IMAGE", "args: " + list(words)}, members...), ", ") + "}"
}

// execs returns the action of a probe or hook that runs the demo program.
func execs(words string) string {
	return "exec: {command: " + list("/demo "+words) + "}"
}

func containers(each ...string) string {
	return "containers: [" + strings.Join(each, ",\n ") + "]"
}

func initContainers(each ...string) string {
	return "initContainers: [" + strings.Join(each, ",\n ") + "]"
}

// spec joins the members of a pod's spec.
func spec(members ...string) string {
	return strings.Join(members, ",\n ")
}

// object returns a v1 object with the given further lines.
func object(kind, name string, lines ...string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: %s\nmetadata: {name: %s}\n%s\n", kind, name, strings.Join(lines, "\n"))
}

func configMap(name, data string) string {
	return object("ConfigMap", name, "data: {"+data+"}")
}

func secret(name, stringData string) string {
	return object("Secret", name, "stringData: {"+stringData+"}")
}

// refuses expects a post to be rejected with each part in the answer.
func (n *node) refuses(body string, parts ...string) {
	n.Helper()
	n.contains(n.Call(http.StatusBadRequest, "POST", "/manifests", body), parts...)
}

func (n *node) deletePod(name string) {
	n.Helper()
	n.Call(http.StatusOK, "DELETE", "/pods/default/"+name+"?wait=3m", "")
}

func (n *node) crashAndStart() {
	n.Helper()
	n.Kill()
	n.Start()
}

func expect[T comparable](n *node, what string, got, want T) {
	n.Helper()
	if got != want {
		n.Errorf("%s: got %#v; want %#v", what, got, want)
	}
}

func (n *node) lacks(what, text string, parts ...string) {
	n.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			n.Errorf("%s has %q:\n%s", what, part, text)
		}
	}
}

// prints expects a command in "pod/container" to print exactly want.
func (n *node) prints(target, words, want string) {
	n.Helper()
	expect(n, target+": "+words, n.run(target, strings.Fields(words)...), want)
}

// fails expects a command in "pod/container" to fail for the given cause.
func (n *node) fails(target, words, cause string) {
	n.Helper()
	got := n.Try("GET", "/run/"+target+"?cmd=/demo&cmd="+strings.Join(strings.Fields(words), "&cmd="), "")
	if got.Status != http.StatusInternalServerError || !strings.Contains(got.Body, cause) {
		n.Errorf("%s: %s: %d %q; want it to fail with %q", target, words, got.Status, got.Body, cause)
	}
}

func (n *node) awaitFile(target, path, want string) {
	n.Helper()
	n.Eventually(fmt.Sprintf("%s has %q in %s", target, want, path), func() bool {
		return strings.TrimSpace(n.Try("GET", "/run/"+target+"?cmd=/demo&cmd=cat&cmd="+path, "").Body) == want
	})
}

// environment returns the variables of a container's main process.
func (n *node) environment(target string) map[string]string {
	n.Helper()
	variables := map[string]string{}
	for variable := range strings.SplitSeq(n.run(target, "cat", "/proc/1/environ"), "\x00") {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = value
	}
	return variables
}

func (n *node) expectEnvironment(target string, want map[string]string) {
	n.Helper()
	got := n.environment(target)
	for name, value := range want {
		if actual, set := got[name]; !set || actual != value {
			n.Errorf("%s: %s is %q (set: %v); want %q", target, name, actual, set, value)
		}
	}
}

func allStatuses(status corev1.PodStatus) []corev1.ContainerStatus {
	return slices.Concat(status.InitContainerStatuses, status.ContainerStatuses)
}

// named returns the status of a container of either kind, or an empty one.
func named(status corev1.PodStatus, name string) corev1.ContainerStatus {
	for _, container := range allStatuses(status) {
		if container.Name == name {
			return container
		}
	}
	return corev1.ContainerStatus{}
}

// state words a container's state, such as "waiting PodInitializing" or "terminated Error 3".
func state(of corev1.ContainerState) string {
	switch {
	case of.Running != nil:
		return "running"
	case of.Waiting != nil:
		return "waiting " + of.Waiting.Reason
	case of.Terminated != nil:
		return fmt.Sprint("terminated ", of.Terminated.Reason, " ", of.Terminated.ExitCode)
	}
	return "none"
}

func condition(status corev1.PodStatus, kind corev1.PodConditionType) corev1.ConditionStatus {
	for _, condition := range status.Conditions {
		if condition.Type == kind {
			return condition.Status
		}
	}
	return ""
}

// replaced names the containers that are another instance than they were before.
func replaced(before, after corev1.PodStatus) string {
	var names []string
	for _, container := range allStatuses(after) {
		if container.ContainerID != named(before, container.Name).ContainerID {
			names = append(names, container.Name)
		}
	}
	return strings.Join(names, " ")
}

func (n *node) awaitPhase(name string, phase corev1.PodPhase) corev1.PodStatus {
	n.Helper()
	return n.Await(name, "is "+string(phase), func(s corev1.PodStatus) bool { return s.Phase == phase })
}

func (n *node) awaitRunning(pod, container string) corev1.PodStatus {
	n.Helper()
	return n.Await(pod, "runs "+container, func(s corev1.PodStatus) bool { return named(s, container).State.Running != nil })
}

// awaitRefusal waits until a pod shows the reason, with each part in its message.
func (n *node) awaitRefusal(name, reason string, parts ...string) corev1.PodStatus {
	n.Helper()
	return n.Await(name, fmt.Sprintf("shows %s with %q", reason, parts), func(s corev1.PodStatus) bool {
		return s.Reason == reason && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(s.Message, part) })
	})
}

// crash kills a container and returns the pod's status once it is ready again.
func (n *node) crash(pod, container string) corev1.PodStatus {
	n.Helper()
	old := named(n.awaitRunning(pod, container), container)
	n.engine.kill(instanceID(old))
	return n.Await(pod, "restarts "+container, func(s corev1.PodStatus) bool {
		now := named(s, container)
		return s.Reason == "" && now.Ready && now.ContainerID != old.ContainerID
	})
}

func (n *node) awaitStopped(pod string) {
	n.Helper()
	n.Eventually("nothing of "+pod+" runs", func() bool { return len(n.podContainers(pod, isRunning)) == 0 })
}
