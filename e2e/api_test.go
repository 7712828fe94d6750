//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cadvisor "github.com/google/cadvisor/info/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestEveryReadingRoute(t *testing.T) {
	logs := t.TempDir()
	n := startNode(t, "-node_log_dir", logs)
	n.Apply(n.simple("web", "env: [{name: SECRET, value: hunter2}], args: [warn, oops, --, burn, 50ms, --, tick, 100ms]"))
	pod := decode[corev1.PodList](n, n.Get("/pods/")).Items[0]
	uid := string(pod.UID)

	n.contains(n.Get("/healthz"), "ok")
	n.contains(n.Get("/pods?namespace=other"), `"items":[]`)
	n.contains(n.Call(http.StatusNotFound, "GET", "/pods/web", ""), "/pods/{namespace}/{pod}")
	if machine := decode[cadvisor.MachineInfo](n, n.Get("/spec")); machine.NumCores == 0 || machine.MemoryCapacity == 0 {
		t.Errorf("machine: %+v", machine)
	}
	for _, query := range []string{"web", "web.default.api", "web&UUID=" + uid, "web&podNamespace=default"} {
		n.contains(n.Get("/podInfo?podID="+query), `"c":{"state":{"running"`, `"podIP":"`+pod.Status.PodIP+`"`)
	}
	n.Call(http.StatusBadRequest, "GET", "/podInfo", "")
	n.Call(http.StatusNotFound, "GET", "/podInfo?podID=web&UUID=other", "")

	for _, path := range []string{"", "/web", "/web/c", "/web/net", "/default/web/c", "/web/" + uid + "/c", "/default/web/" + uid + "/c"} {
		samples := decode[cadvisor.ContainerInfo](n, n.Call(http.StatusOK, "POST", "/stats"+path, `{"num_stats": 1}`)).Stats
		if len(samples) != 1 || samples[0].Cpu.Usage.Total == 0 || samples[0].Memory.Usage == 0 || len(samples[0].Network.Interfaces) == 0 {
			t.Errorf("/stats%s: %+v", path, samples)
		}
	}
	n.Call(http.StatusNotFound, "GET", "/stats/web/other", "")

	for _, path := range []string{"web/c", "web/" + uid + "/c", "default/web/c", "default/web/" + uid + "/c"} {
		n.contains(n.run(path, "hostname"), "web")
	}
	if got := n.Try("POST", "/run/web/c?cmd=/demo+echo+why+--+exit+7", ""); got.Status != 500 || got.Body != "why\n" || got.Header.Get("X-Exit-Code") != "7" {
		t.Errorf("failing command: %+v", got)
	}

	n.AwaitBody("/containerLogs/default/web/c", "tick 2\n")
	n.contains(n.Get("/containerLogs/web/c"), "oops\n")
	if tail := n.Get("/containerLogs/web/c?tail=1&timestamps=true"); strings.Count(tail, "\n") != 1 || !strings.Contains(tail, "Z tick") {
		t.Errorf("tail: %q", tail)
	}
	n.Call(http.StatusNotFound, "GET", "/containerLogs/web/c?previous=true", "")
	followed, err := http.Get(n.URL + "/containerLogs/web/c?follow=true&tail=0")
	n.Must(err)
	line, err := bufio.NewReader(followed.Body).ReadString('\n')
	n.Must(err)
	n.contains(line, "tick")
	n.Must(followed.Body.Close())

	n.Must(os.WriteFile(filepath.Join(logs, "syslog"), []byte("booted"), 0o644))
	n.Must(os.Symlink(n.Root, filepath.Join(logs, "out")))
	n.contains(n.Get("/logs/syslog"), "booted")
	n.Call(http.StatusForbidden, "GET", "/logs/out/tokens/admin", "")
	n.contains(n.Get("/events"), `"reason":"Started"`)

	token, err := os.ReadFile(filepath.Join(n.Root, "tokens", "admin"))
	n.Must(err)
	for _, secret := range []string{"hunter2", strings.TrimSpace(string(token))} {
		if strings.Contains(n.Log()+n.Get("/events")+n.Get("/stats/web/c"), secret) {
			t.Error("a secret is in the log, the events or the stats")
		}
	}
}

func TestEveryWritingRoute(t *testing.T) {
	n := startNode(t, "-max_pods=3")
	manifest := fmt.Sprintf("{version: v1beta1, containers: [{name: c, image: %s}]}", n.image)
	post := func(want int, path, body string, parts ...string) {
		t.Helper()
		n.contains(n.Call(want, "POST", path, body), parts...)
	}
	post(200, "/manifests?dryRun=true", n.simple("kept"), `"created":["default/kept"]`)
	n.Call(http.StatusNotFound, "GET", "/pods/default/kept", "")
	n.Apply(n.simple("kept"))
	post(200, "/containers?wait=3m", "["+manifest+","+manifest+"]", `"created":["default/1","default/2"]`)
	post(400, "/manifests", n.simple("fourth"), "-max_pods")
	post(200, "/container/?wait=3m", manifest, `"unchanged":["default/1"]`, `"removed":["default/2"]`)
	post(400, "/containers", "")
	post(400, "/manifests", "pod.yaml", "@pod.yaml")
	post(200, "/containers?wait=3m", "[]", `"removed":["default/1"]`)

	post(400, "/manifests", n.simple("ok")+n.simple("bad", "ports: [{containerPort: 0}]"), `"line":10`, "containerPort")
	post(400, "/manifests", strings.ReplaceAll(n.simple("flat")[4:], "\n", ""), "--data-binary")
	post(400, "/manifests", n.simple("root", "securityContext: {privileged: true}"), "-allow_privileged")
	post(400, "/manifests", strings.Repeat("[", 101)+strings.Repeat("]", 101), "100")
	post(413, "/manifests", strings.Repeat("#", 4<<20+1), "4MiB")
	// Without the probe it would count as ready if a busy runtime were slow to tell of the exit.
	doomed := demo("c", "exit 4", "readinessProbe: {tcpSocket: {port: 8080}}")
	post(504, "/manifests?wait=90s", n.pod("fails", spec("restartPolicy: Never", containers(doomed))), "exited with code 4")
	post(200, "/manifests", n.simple("kept", "imagePulPolicy: Never"), `"unchanged":["default/kept"]`, "imagePullPolicy")

	n.Call(http.StatusOK, "DELETE", "/manifests?wait=3m", n.simple("kept")+n.simple("fails"))
	if left := n.containers(); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
