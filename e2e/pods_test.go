//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
)

func TestPodIsWhatItsManifestSays(t *testing.T) {
	n, port, host := startNode(t), testkit.FreePort(t), t.TempDir()
	n.Must(os.WriteFile(filepath.Join(host, "given"), []byte("from the host"), 0o644))
	n.Apply(n.pod("web", `volumes: [{name: shared}, {name: host, hostPath: {path: `+host+`}}], containers: [
		{name: a, image: IMAGE, workingDir: /shared, `+published(port)+`,
		 env: [{name: WHO, value: world}, {name: MESSAGE, value: "hello $(WHO)"}],
		 resources: {limits: {memory: 64Mi, cpu: 500m}, requests: {cpu: 250m}},
		 volumeMounts: [{name: shared, mountPath: /shared}, {name: host, mountPath: /host, readOnly: true}]},
		{name: b, image: IMAGE, command: [/demo, sleep], volumeMounts: [{name: shared, mountPath: /mnt}]}]`))

	status := n.Status("web")
	n.awaitServing(port, "Hello from web: hello world")
	n.contains(n.run("web/b", "get", "http://localhost:8080/"), "hello world")
	for namespace, shared := range map[string]bool{"net": true, "ipc": true, "pid": false} {
		if a, b := n.run("web/a", "ns", namespace), n.run("web/b", "ns", namespace); (a == b) != shared {
			t.Errorf("namespaces %s and %s; want shared = %v", a, b, shared)
		}
	}
	n.run("web/a", "write", "note", "shared")
	n.contains(n.run("web/b", "cat", "/mnt/note"), "shared")
	n.contains(n.run("web/a", "cat", "/host/given"), "from the host")
	n.contains(n.Call(500, "GET", "/run/web/a?cmd=/demo+touch+/host/x", ""), "read-only file system")
	n.contains(n.run("web/b", "cat", "/etc/hosts"), status.PodIP+"\tweb")
	expect(n, "limits", n.engine.settings(instanceID(status.ContainerStatuses[0])).limits, limits{memory: 64 << 20, memoryAndSwap: 64 << 20, cpuShares: 256})

	n.Call(http.StatusOK, "DELETE", "/pods/default/web?wait=3m", "")
	dirs, err := os.ReadDir(filepath.Join(n.Root, "pods"))
	n.Must(err)
	if left := n.containers(); len(left)+len(dirs) > 0 {
		t.Errorf("left behind: %v, %v", left, dirs)
	}
	if _, err := os.Stat(filepath.Join(host, "given")); err != nil {
		t.Errorf("the host path did not outlive the pod: %v", err)
	}
	n.Stop()
	n.expectNoNetwork()
}

func TestRestartPolicies(t *testing.T) {
	n := startNode(t, "-max_backoff=1s", "-maximum_dead_containers_per_container=1")
	exiting := func(name, policy, args string) string {
		return n.pod(name, "restartPolicy: "+policy+", containers: [{name: c, image: IMAGE, resources: {limits: {memory: 32Mi}}, args: ["+args+"]}]")
	}
	n.Call(http.StatusOK, "POST", "/manifests", exiting("always", "Always", "echo, bye")+exiting("retried", "OnFailure", "exit, 3")+
		exiting("done", "OnFailure", "exit, 0")+exiting("failed", "Never", "exit, 3")+exiting("greedy", "Never", "alloc, 256"))

	for _, name := range []string{"always", "retried"} {
		n.Await(name, "restarts", func(s corev1.PodStatus) bool { return s.ContainerStatuses[0].RestartCount >= 3 })
	}
	n.AwaitBody("/containerLogs/always/c?previous=true", "bye")
	n.Eventually("dead containers are bounded", func() bool { return len(n.podContainers("always")) <= 2 })
	for name, want := range map[string]string{"done": "Succeeded 0 Completed 0", "failed": "Failed 3 Error 0", "greedy": "Failed 137"} {
		status := n.Await(name, "ends", func(s corev1.PodStatus) bool { return s.ContainerStatuses[0].State.Terminated != nil })
		end := status.ContainerStatuses[0].State.Terminated
		n.contains(fmt.Sprint(status.Phase, " ", end.ExitCode, " ", end.Reason, " ", status.ContainerStatuses[0].RestartCount), want)
	}
	n.contains(n.Get("/podInfo?podID=failed"), `"termination":{"exitCode":3`)
}

// The back-off is left to grow: a short one is over before a busy runtime reports the failure.
func TestProgramThatCannotStart(t *testing.T) {
	n := startNode(t)
	n.Post(n.simple("typo", "command: [/no-such-program]"))
	n.contains(n.awaitReason("typo", "CrashLoopBackOff").Message, "could not be started", "/no-such-program")
}

func TestLivenessProbes(t *testing.T) {
	n := startNode(t)
	const pace = ", periodSeconds: 1, timeoutSeconds: 20, failureThreshold: 2, initialDelaySeconds: 2}"
	n.Apply(n.pod("web", `containers: [
		{name: http, image: IMAGE, ports: [{name: www, containerPort: 8080}], livenessProbe: {httpGet: {path: /healthz, port: www}`+pace+`},
		{name: exec, image: IMAGE, args: [touch, /alive, --, sleep], livenessProbe: {exec: {command: [/demo, cat, /alive]}`+pace+`},
		{name: tcp, image: IMAGE, args: [serve, ":8081"], livenessProbe: {tcpSocket: {port: 8081}`+pace+`}]`))
	n.Call(http.StatusOK, "POST", "/manifests", n.simple("deaf", "args: [sleep], livenessProbe: {tcpSocket: {port: 8080}"+pace))
	n.run("web/http", "touch", "/unhealthy")
	n.run("web/exec", "rm", "/alive")

	n.Await("deaf", "restarts", func(s corev1.PodStatus) bool { return s.ContainerStatuses[0].RestartCount > 0 })
	status := n.Await("web", "heals", func(s corev1.PodStatus) bool {
		return s.Reason == "" && s.ContainerStatuses[0].RestartCount == 1 && s.ContainerStatuses[1].RestartCount == 1
	})
	if got := status.ContainerStatuses[2].RestartCount; got != 0 {
		t.Errorf("the healthy container restarted %d times", got)
	}
	n.contains(n.Get("/events"), "/healthz: status 503", "/alive: no such file", "connection refused")
}

func TestHooksAndGracefulStop(t *testing.T) {
	n, host := startNode(t), t.TempDir()
	const mount = "volumeMounts: [{name: host, mountPath: /host}]"
	n.Apply(n.pod("web", `terminationGracePeriodSeconds: 15, volumes: [{name: host, hostPath: {path: `+host+`}}], containers: [
		{name: a, image: IMAGE, `+mount+`, args: [ignore-term, --, serve], lifecycle: {
			postStart: {exec: {command: [/demo, sleep, 300ms, --, append, /host/order, a-postStart]}},
			preStop: {httpGet: {port: 8080, path: /files/host/order}}}},
		{name: b, image: IMAGE, `+mount+`, args: [append, /host/order, b-start, --, sleep], lifecycle: {
			preStop: {exec: {command: [/demo, append, /host/order, b-preStop]}}}}]`))
	n.Call(http.StatusOK, "DELETE", "/pods/default/web", "")
	n.AwaitBody("/containerLogs/web/a", "/files/host/order")
	n.contains(n.Get("/pods/default/web"), "deletionTimestamp", "Terminating")
	n.Eventually("the pod is gone", func() bool { return n.Try("GET", "/pods/default/web", "").Status == http.StatusNotFound })
	if order, err := os.ReadFile(filepath.Join(host, "order")); string(order) != "a-postStart\nb-start\nb-preStop\n" {
		t.Errorf("order: %q, %v", order, err)
	}
}

func TestEdits(t *testing.T) {
	n, port := startNode(t), testkit.FreePort(t)
	web := func(message, members string) string {
		return n.pod("web", `volumes: [{name: v}], containers: [
			{name: a, env: [{name: MESSAGE, value: `+message+`}], volumeMounts: [{name: v, mountPath: /v}], `+members+`},
			{name: b, image: IMAGE, args: [sleep]}]`)
	}
	n.Apply(web("one", "image: IMAGE, "+published(port)))
	n.run("web/a", "write", "/v/kept", "yes")
	first := n.Status("web")

	n.Apply(web("two", "image: IMAGE, "+published(port)))
	n.awaitServing(port, "two")
	second := n.Status("web")
	if second.PodIP != first.PodIP || second.ContainerStatuses[1].ContainerID != first.ContainerStatuses[1].ContainerID {
		t.Errorf("more than the edited container was replaced: %+v", second)
	}

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	n.Must(err)
	defer taken.Close()
	takenPort := taken.Addr().(*net.TCPAddr).Port
	for reason, members := range map[string]string{
		"ErrImagePull":        fmt.Sprintf("image: 127.0.0.1:%d/absent:1, %s", testkit.FreePort(t), published(port)),
		"HostPortUnavailable": "image: IMAGE, " + published(takenPort),
	} {
		n.Call(http.StatusOK, "POST", "/manifests", web("three", members))
		if got := n.awaitReason("web", reason).ContainerStatuses[0]; got.ContainerID != second.ContainerStatuses[0].ContainerID || !got.Ready {
			t.Errorf("%s took the old version down: %+v", reason, got)
		}
		n.awaitServing(port, "two")
	}

	n.Must(taken.Close())
	n.Apply(web("three", "image: IMAGE, "+published(takenPort)))
	n.awaitServing(takenPort, "three")
	n.contains(n.run("web/a", "cat", "/v/kept"), "yes")

	n.Call(http.StatusOK, "POST", "/manifests", n.simple("rival", published(takenPort)))
	n.contains(n.awaitReason("rival", "HostPortUnavailable").Message, "held by pod default/web")
}

func TestRestartTakesUpAMovedTagOnlyWithPull(t *testing.T) {
	n := startNode(t)
	// Nothing listens there, so each pull falls back on the local image.
	tag := fmt.Sprintf("127.0.0.1:%d/moving:1", testkit.FreePort(t))
	n.engine.deriveImage(tag, "serve")
	n.WriteFile("web.yaml", n.pod("web", "containers: [{name: c, image: "+tag+"}]"))
	first := n.AwaitReady("web").ContainerStatuses[0]

	moved := n.engine.deriveImage(tag, "sleep")
	for i, test := range []struct{ query, want string }{{"", first.ImageID}, {"&pull=true", moved}} {
		reply := n.Call(http.StatusOK, "POST", "/pods/default/web/restart?wait=3m"+test.query, "")
		if warned := strings.Contains(reply, "using the local copy"); warned != (test.query != "") {
			t.Errorf("restart%s: %s", test.query, reply)
		}
		if got := n.Status("web").ContainerStatuses[0]; got.ImageID != test.want || int(got.RestartCount) != i+1 {
			t.Errorf("restart%s: %+v; want image %s", test.query, got, test.want)
		}
	}
}

func TestAgentRestartDisturbsNothing(t *testing.T) {
	n, port := startNode(t), testkit.FreePort(t)
	n.WriteFile("file.yaml", n.simple("file"))
	n.WriteFile("dropped.yaml", n.simple("dropped"))
	n.Apply(n.simple("posted", published(port)) + n.pod("job", "restartPolicy: Never, containers: [{name: c, image: IMAGE, args: [exit, 0]}]"))
	n.AwaitReady("dropped")
	n.engine.kill(instanceID(n.AwaitReady("file").ContainerStatuses[0]))
	n.Await("file", "restarts", func(s corev1.PodStatus) bool { return s.Reason == "" && s.ContainerStatuses[0].RestartCount == 1 })
	n.Eventually("the job's sandbox stops", func() bool { return len(n.podContainers("job", isRunning)) == 0 })
	dropped := n.podContainers("dropped")
	kept := slices.DeleteFunc(n.containers(isRunning), func(id string) bool { return slices.Contains(dropped, id) })

	n.Kill()
	n.awaitServing(port, "Hello")
	n.WriteFile("file.yaml", "kind: [")
	n.Must(os.Remove(filepath.Join(n.Config, "dropped.yaml")))
	n.engine.remove(n.podContainers("job")...)
	n.Flags = append(n.Flags, "-hostname_override=renamed")
	n.Start()

	n.AwaitReady("posted")
	if got := n.AwaitReady("file").ContainerStatuses[0].RestartCount; got != 1 {
		t.Errorf("restart count %d", got)
	}
	n.Eventually("the dropped pod is removed", func() bool { return len(n.podContainers("dropped")) == 0 })
	if got := n.containers(isRunning); !slices.Equal(got, kept) {
		t.Errorf("running: %v; want %v", got, kept)
	}
	if job := n.Status("job"); job.Phase != corev1.PodSucceeded || len(n.podContainers("job")) > 0 {
		t.Errorf("the finished job: %+v", job)
	}
	if manifests := n.Get("/manifests"); !strings.Contains(manifests, `"stale"`) {
		t.Errorf("the broken file is not shown: %s", manifests)
	}
}

func TestDeadSandboxIsReplaced(t *testing.T) {
	n, port := startNode(t), testkit.FreePort(t)
	n.Apply(n.simple("web", published(port)))
	address := n.Status("web").PodIP
	for i, destroy := range []func(ids ...string){n.engine.kill, n.engine.remove} {
		destroy(n.containers(isSandbox, isRunning)...)
		n.Await("web", "returns", func(s corev1.PodStatus) bool {
			return s.Reason == "" && int(s.ContainerStatuses[0].RestartCount) == i+1
		})
		n.awaitServing(port, "Hello")
		expect(n, "the address in a new sandbox", n.Status("web").PodIP, address)
	}
}
