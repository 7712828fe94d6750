//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// probed holds one container for each type of probe. A probe of the given kind
// fails in each until the container is opened.
func probed(kind, settings string) string {
	probe := func(action string) string { return kind + ": {" + action + ", " + settings + ", " + brisk + "}" }
	return containers(
		demo("http", "serve", "ports: [{name: www, containerPort: 8080}]", probe("httpGet: {path: /readyz, port: www}")),
		demo("tcp", "await /tmp/ready -- serve :8081", "ports: [{name: raw, containerPort: 8081}]", probe("tcpSocket: {port: raw}")),
		demo("exec", "sleep", probe(execs("cat /tmp/ready"))),
		demo("grpc", "touch /unhealthy -- grpc", probe("grpc: {port: 9090}")))
}

func (n *node) open(pod string) {
	n.Helper()
	for _, container := range []string{"http", "tcp", "exec"} {
		n.run(pod+"/"+container, "touch", "/tmp/ready")
	}
	n.run(pod+"/grpc", "rm", "/unhealthy")
}

// awaitFailedProbes waits until each container of probed has an event of a failed probe.
func (n *node) awaitFailedProbes(pod string) {
	n.Helper()
	for _, container := range []string{"http", "tcp", "exec", "grpc"} {
		n.Eventually("a probe of "+container+" fails", func() bool {
			return slices.ContainsFunc(decode[corev1.EventList](n, n.Get("/events?pod="+pod)).Items, func(e corev1.Event) bool {
				return e.Reason == "Unhealthy" && strings.HasSuffix(e.InvolvedObject.FieldPath, "{"+container+"}")
			})
		})
	}
}

func readyContainers(status corev1.PodStatus) string {
	var names []string
	for _, container := range status.ContainerStatuses {
		if container.Ready {
			names = append(names, container.Name)
		}
	}
	return strings.Join(names, " ")
}

func started(container corev1.ContainerStatus) bool {
	return container.Started != nil && *container.Started
}

func TestStartupProbesOfEveryType(t *testing.T) {
	n := startNode(t)
	n.Post(n.pod("web", probed("startupProbe", "failureThreshold: 100")))
	n.awaitFailedProbes("web")
	before := n.awaitReason("web", "StartupProbeFailing")
	if readyContainers(before) != "" || slices.ContainsFunc(before.ContainerStatuses, started) {
		t.Errorf("started or ready too soon: %+v", before)
	}

	n.open("web")
	after := n.AwaitReady("web")
	for _, container := range after.ContainerStatuses {
		expect(n, container.Name+" is started and ready", started(container) && container.Ready, true)
	}
	expect(n, "restarted", replaced(before, after), "")
}

func TestReadinessProbesOfEveryType(t *testing.T) {
	n := startNode(t)
	n.Post(n.pod("web", probed("readinessProbe", "failureThreshold: 1")))
	n.awaitFailedProbes("web")
	before := n.awaitReason("web", "ReadinessProbeFailing")
	expect(n, "phase", before.Phase, corev1.PodRunning)
	expect(n, "ready too soon", readyContainers(before), "")

	n.open("web")
	expect(n, "ready", readyContainers(n.AwaitReady("web")), "http tcp exec grpc")

	n.run("web/http", "rm", "/tmp/ready")
	n.run("web/exec", "rm", "/tmp/ready")
	n.run("web/grpc", "touch", "/unhealthy")
	after := n.Await("web", "has only tcp ready", func(s corev1.PodStatus) bool { return readyContainers(s) == "tcp" })
	expect(n, "reason", after.Reason, "ReadinessProbeFailing")
	expect(n, "Ready", condition(after, corev1.PodReady), corev1.ConditionFalse)
	expect(n, "ContainersReady", condition(after, corev1.ContainersReady), corev1.ConditionFalse)
	expect(n, "restarted", replaced(before, after), "")
}

// TestLivenessProbes has the other types.
func TestGRPCLivenessProbe(t *testing.T) {
	n := startNode(t)
	probe := func(target string) string {
		return "startupProbe: {tcpSocket: {port: 9090}, failureThreshold: 100, " + brisk + "}, " +
			"livenessProbe: {grpc: {port: 9090" + target + "}, failureThreshold: 2, " + brisk + "}"
	}
	n.Post(n.pod("well", containers(demo("c", "grpc", probe("")))) + n.pod("down", containers(demo("c", "grpc", probe(", service: down")))))
	n.AwaitReady("well")
	n.Await("down", "restarts", func(s corev1.PodStatus) bool { return named(s, "c").RestartCount > 0 })
	n.contains(n.Get("/events?pod=down"), "SERVING")
	expect(n, "restarts while serving", named(n.Status("well"), "c").RestartCount, 0)

	n.run("well/c", "touch", "/unhealthy")
	n.Await("well", "heals", func(s corev1.PodStatus) bool { return s.Reason == "" && named(s, "c").RestartCount == 1 })
}

// oracle is a server on loopback that holds each probe until the test answers
// it. When a probe arrives, the agent has counted the one before.
type oracle struct {
	n      *node
	server *httptest.Server
	probes chan heldProbe
}

type heldProbe struct {
	*http.Request
	status chan<- int
}

func (n *node) newOracle(start func(http.Handler) *httptest.Server) oracle {
	probes := make(chan heldProbe)
	server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status := make(chan int, 1)
		select {
		case probes <- heldProbe{r, status}:
		case <-r.Context().Done():
		}
		select {
		case code := <-status:
			w.WriteHeader(code)
		case <-r.Context().Done():
		}
	}))
	n.Cleanup(func() {
		_ = server.Config.Close()
		server.Close()
	})
	return oracle{n, server, probes}
}

// action returns a probe's httpGet, with further members.
func (o oracle) action(members ...string) string {
	target := fmt.Sprint("host: 127.0.0.1, port: ", o.server.Listener.Addr().(*net.TCPAddr).Port)
	return "httpGet: {" + strings.Join(append(members, target), ", ") + "}"
}

func (o oracle) next() heldProbe {
	o.n.Helper()
	select {
	case probe := <-o.probes:
		return probe
	case <-time.After(time.Minute):
		o.n.Fatal("no probe came")
		return heldProbe{}
	}
}

// answer gives the statuses to held and the probes after it, and holds the next.
func (o oracle) answer(held heldProbe, statuses ...int) heldProbe {
	o.n.Helper()
	for _, status := range statuses {
		held.status <- status
		held = o.next()
	}
	return held
}

const pass, fail = http.StatusOK, http.StatusServiceUnavailable

func TestReadinessThresholdsCountProbesInARow(t *testing.T) {
	n := startNode(t)
	readiness := n.newOracle(httptest.NewTLSServer)
	n.Post(n.pod("web", containers(demo("c", "sleep", "readinessProbe: {"+
		readiness.action(`scheme: HTTPS, path: "/ready?deep=1", httpHeaders: [{name: X-Probe, value: mine}, {name: Host, value: web.test}]`)+
		", initialDelaySeconds: 3, successThreshold: 2, failureThreshold: 2, "+brisk+"}"))))
	ready := func() bool { return named(n.Status("web"), "c").Ready }

	held := readiness.next()
	if since := time.Since(named(n.awaitRunning("web", "c"), "c").State.Running.StartedAt.Time); since < 3*time.Second {
		t.Errorf("the first probe came %v after the start", since)
	}
	expect(n, "request", held.Host+held.RequestURI+" "+held.Header.Get("X-Probe"), "web.test/ready?deep=1 mine")

	held = readiness.answer(held, pass, fail, pass)
	expect(n, "ready without two passes in a row", ready(), false)
	held = readiness.answer(held, http.StatusNotModified)
	n.Eventually("two passes make it ready", ready)
	held = readiness.answer(held, fail, pass, fail)
	expect(n, "ready without two failures in a row", ready(), true)
	readiness.answer(held, http.StatusBadRequest)
	n.awaitReason("web", "ReadinessProbeFailing")
}

func TestStartupAndLivenessThresholds(t *testing.T) {
	n := startNode(t, "-max_backoff=1s")
	startup, liveness := n.newOracle(httptest.NewServer), n.newOracle(httptest.NewServer)
	// Only the probes' own grace period lets this container be replaced in time.
	const settings = ", failureThreshold: 2, terminationGracePeriodSeconds: 1, " + brisk + "}"
	n.Post(n.pod("web", spec("terminationGracePeriodSeconds: 600", containers(demo("c", "ignore-term -- sleep",
		"startupProbe: {"+startup.action()+settings, "livenessProbe: {"+liveness.action()+settings)))))
	expectRestarts := func(when string, want int32) {
		t.Helper()
		expect(n, "restarts "+when, named(n.awaitRunning("web", "c"), "c").RestartCount, want)
	}
	expectQuiet := func(o oracle, what string) {
		t.Helper()
		select {
		case <-o.probes:
			t.Fatal(what)
		default:
		}
	}

	held := startup.answer(startup.next(), fail)
	expectRestarts("after one failed startup probe", 0)
	held = startup.answer(held, fail)
	expectRestarts("after two", 1)
	expectQuiet(liveness, "a liveness probe came before the container had started")

	held.status <- pass
	held = liveness.answer(liveness.next(), fail, pass, fail)
	expectRestarts("without two failed liveness probes in a row", 1)
	expectQuiet(startup, "a startup probe came after one had passed")
	held.status <- fail
	startup.next()
	expectRestarts("after two", 2)
}

func TestProbePeriodAndTimeout(t *testing.T) {
	n := startNode(t)
	liveness := n.newOracle(httptest.NewServer)
	n.Post(n.pod("web", containers(demo("c", "sleep", "livenessProbe: {"+liveness.action()+", periodSeconds: 4, timeoutSeconds: 1, failureThreshold: 2}"))))
	liveness.next()
	start := named(n.awaitRunning("web", "c"), "c").State.Running.StartedAt.Time
	liveness.next()
	if since := time.Since(start); since < 4*time.Second {
		t.Errorf("the second probe came %v after the start", since)
	}
	n.Await("web", "restarts for want of an answer", func(s corev1.PodStatus) bool { return named(s, "c").RestartCount > 0 })
}

func TestTimedOutExecProbeLeavesNoProcess(t *testing.T) {
	n := startNode(t)
	n.Post(n.pod("web", containers(demo("c", "touch /hang -- sleep", "readinessProbe: {"+
		execs("cat /hang -- ignore-term -- spawn sleep 1h -- append /probes x -- sleep 1h")+", periodSeconds: 1, "+outlastsAStart+"}"))))
	before := n.awaitRunning("web", "c")
	n.AwaitBody("/run/web/c?cmd=/demo+cat+/probes", "x\nx\n")
	expect(n, "ready", named(n.Status("web"), "c").Ready, false)
	n.AwaitBody("/run/web/c?cmd=/demo+ps", "sleep 1h")

	n.run("web/c", "rm", "/hang")
	n.Eventually("no probe or child of one is left", func() bool { return !strings.Contains(n.run("web/c", "ps"), "sleep 1h") })
	expect(n, "restarted", replaced(before, n.Status("web")), "")
}

func TestReadinessOutlivesTheAgent(t *testing.T) {
	n := startNode(t)
	good, bad := n.newOracle(httptest.NewServer), n.newOracle(httptest.NewServer)
	readiness := func(o oracle) string {
		return "readinessProbe: {" + o.action() + ", failureThreshold: 1, " + brisk + "}"
	}
	n.Post(n.pod("web", containers(
		demo("good", "touch /once -- sleep", readiness(good), "startupProbe: {"+execs("rm /once")+", failureThreshold: 30, "+brisk+"}"),
		demo("bad", "sleep", readiness(bad)))))
	good.answer(good.next(), pass, pass)
	bad.answer(bad.next(), pass, fail, fail)
	before := n.Await("web", "is half ready", func(s corev1.PodStatus) bool { return readyContainers(s) == "good" })

	// No probe is answered from here on, so the agent can only know what it remembers.
	n.crashAndStart()
	expect(n, "ready at once", readyContainers(n.awaitRunning("web", "good")), "good")
	held := good.next()
	after := n.Status("web")
	expect(n, "ready before a probe is answered", readyContainers(after), "good")
	expect(n, "restarted", replaced(before, after), "")

	held.status <- fail
	bad.next().status <- pass
	n.Await("web", "is probed again", func(s corev1.PodStatus) bool { return readyContainers(s) == "bad" })
}
