//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

const sidecar = "restartPolicy: Always"

// order returns the words that pods have added to the file "order" since the last call.
func (d hostDir) order() string {
	d.n.Helper()
	words := strings.Fields(d.read("order"))
	d.n.Must(os.RemoveAll(d.join("order")))
	return strings.Join(words, " ")
}

func (d hostDir) awaitInOrder(word string) {
	d.n.Helper()
	d.n.Eventually(word+" is in the order", func() bool { return strings.Contains(d.read("order"), word) })
}

func TestInitContainersRunInOrderInEachSandbox(t *testing.T) {
	n := startNode(t)
	host := n.newHostDir()
	web := func(second string) string {
		return n.pod("web", spec(host.volumes(), initContainers(
			demo("first", "echo preparing -- await /host/go -- append /host/order first", mountHost),
			demo("second", "append /host/order "+second, mountHost),
		), containers(demo("main", "append /host/order main -- sleep", mountHost))))
	}
	n.Post(web("second"))

	status := n.awaitRunning("web", "first")
	expect(n, "phase", status.Phase, corev1.PodPending)
	expect(n, "Initialized", condition(status, corev1.PodInitialized), corev1.ConditionFalse)
	expect(n, "second", state(named(status, "second").State), "waiting PodInitializing")
	expect(n, "main", state(named(status, "main").State), "waiting PodInitializing")
	n.AwaitBody("/containerLogs/web/first", "preparing")
	n.contains(n.Get("/podInfo?podID=web"), `"first":{"state":{"running"`, `"second":{"state":{"waiting"`)
	n.prints("web/first", "hostname", "web")

	host.write("go", "")
	status = n.AwaitReady("web")
	host.awaitInOrder("main")
	expect(n, "the first start", host.order(), "first second main")
	expect(n, "Initialized", condition(status, corev1.PodInitialized), corev1.ConditionTrue)
	expect(n, "first", state(named(status, "first").State), "terminated Completed 0")
	n.contains(n.Get("/containerLogs/web/first"), "preparing")

	n.crashAndStart()
	status = n.crash("web", "main")
	host.awaitInOrder("main")
	expect(n, "after crashes of the agent and the container", host.order(), "main")

	n.Apply(web("edited"))
	expect(n, "after an edit", host.order(), "edited")
	expect(n, "replaced by the edit", replaced(status, n.Status("web")), "second")

	n.engine.kill(n.podContainers("web", isSandbox, isRunning)...)
	host.awaitInOrder("main")
	expect(n, "in a new sandbox", host.order(), "first edited main")

	n.Call(http.StatusOK, "POST", "/pods/default/web/restart?wait=3m", "")
	host.awaitInOrder("main")
	expect(n, "after a restart", host.order(), "first edited main")
}

func TestFailingInitContainer(t *testing.T) {
	n := startNode(t, "-max_backoff=1s")
	host := n.newHostDir()
	pod := func(name, policy string) string {
		return n.pod(name, spec("restartPolicy: "+policy, host.volumes(),
			initContainers(demo("check", "cat /host/fixed", mountHost)),
			containers(demo("main", "append /host/order "+name+" -- sleep", mountHost))))
	}
	n.Post(pod("never", "Never") + pod("always", "Always"))

	expect(n, "check", state(named(n.awaitPhase("never", corev1.PodFailed), "check").State), "terminated Error 1")
	n.awaitStopped("never")
	status := n.Await("always", "retries", func(s corev1.PodStatus) bool { return named(s, "check").RestartCount >= 2 })
	expect(n, "phase", status.Phase, corev1.PodPending)
	expect(n, "Initialized", condition(status, corev1.PodInitialized), corev1.ConditionFalse)
	expect(n, "started too soon", host.order(), "")

	host.write("fixed", "")
	n.AwaitReady("always")
	host.awaitInOrder("always")
	expect(n, "started", host.order(), "always")
	expect(n, "retries under Never", named(n.Status("never"), "check").RestartCount, 0)
}

func TestSidecarsStartFirstAndStopLast(t *testing.T) {
	n := startNode(t)
	host := n.newHostDir()
	logged := func(name string) string {
		return "on-term /host/order " + name + " -- append /host/order " + name + " -- touch /up -- sleep"
	}
	// The pauses reverse the order if the containers are stopped all at once.
	pause := func(seconds string) string { return "lifecycle: {preStop: {sleep: {seconds: " + seconds + "}}}" }
	startsWith := func(words string) string {
		return "startupProbe: {" + execs(words) + ", failureThreshold: 100, " + brisk + "}"
	}
	n.Post(n.pod("web", spec(host.volumes(), initContainers(
		demo("one", logged("one"), mountHost, sidecar, startsWith("cat /up -- append /host/probed x -- cat /host/go")),
		demo("two", logged("two"), mountHost, sidecar, startsWith("cat /up"), pause("1"),
			"readinessProbe: {"+execs("cat /host/ready")+", "+brisk+"}"),
		demo("setup", "append /host/order setup", mountHost),
	), containers(demo("main", logged("main"), mountHost, pause("2"))))))

	n.Eventually("the first sidecar fails two probes", func() bool { return strings.Count(host.read("probed"), "x") >= 2 })
	expect(n, "before the first sidecar has started", host.order(), "one")
	host.write("go", "")
	host.awaitInOrder("main")
	expect(n, "start", host.order(), "two setup main")

	status := n.awaitRunning("web", "main")
	expect(n, "Initialized", condition(status, corev1.PodInitialized), corev1.ConditionTrue)
	expect(n, "Ready while a sidecar is not", condition(status, corev1.PodReady), corev1.ConditionFalse)
	host.write("ready", "")
	n.AwaitReady("web")

	n.deletePod("web")
	expect(n, "stop", host.order(), "main two one")
}

func TestJobWithASidecarFinishes(t *testing.T) {
	n := startNode(t)
	host := n.newHostDir()
	n.Apply(n.pod("job", spec("restartPolicy: Never", host.volumes(),
		initContainers(demo("proxy", "on-term /host/order proxy -- serve", mountHost, sidecar)),
		containers(demo("work", "await /host/go -- get http://127.0.0.1:8080/ -- append /host/order work", mountHost)))))

	before := n.Status("job")
	expect(n, "replaced after the sidecar's crash", replaced(before, n.crash("job", "proxy")), "proxy")
	n.AwaitBody("/containerLogs/job/proxy", "serving")

	host.write("go", "")
	n.awaitPhase("job", corev1.PodSucceeded)
	n.awaitStopped("job")
	expect(n, "end", host.order(), "work proxy")
	status := n.Await("job", "shows the sidecar's end", func(s corev1.PodStatus) bool { return named(s, "proxy").State.Terminated != nil })
	expect(n, "phase", status.Phase, corev1.PodSucceeded)
	expect(n, "restarts of the sidecar", named(status, "proxy").RestartCount, 1)
}
