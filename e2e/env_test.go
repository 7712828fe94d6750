//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	cadvisor "github.com/google/cadvisor/info/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestCommandAndArgs(t *testing.T) {
	n := startNode(t)
	n.Apply(n.pod("web", containers(
		"{name: neither, image: IMAGE}",
		"{name: args, image: IMAGE, args: [sleep, 1h]}",
		"{name: command, image: IMAGE, command: [/./demo, sleep]}",
		`{name: both, image: IMAGE, command: ["$(PROGRAM)", echo],
		  args: ["$(WORDS)", "$$(WORDS)", "$$$(WORDS)", "$(UNSET)", "$WORDS", "$$", "$(", --, sleep],
		  env: [{name: PROGRAM, value: /./demo}, {name: WORDS, value: two words}]}`)))

	for container, want := range map[string]string{
		"neither": "/demo|serve|",
		"args":    "/demo|sleep|1h|",
		"command": "/./demo|sleep|",
		"both":    "/./demo|echo|two words|$(WORDS)|$two words|$(UNSET)|$WORDS|$|$(|--|sleep|",
	} {
		expect(n, container, strings.ReplaceAll(n.run("web/"+container, "cat", "/proc/1/cmdline"), "\x00", "|"), want)
	}
}

func TestEnvironmentFromConfig(t *testing.T) {
	n := startNode(t)
	n.Apply(configMap("first", `PLAIN: first, LATER: first, OWN: first, RAW: "$(PLAIN)"`) + configMap("second", "LATER: second") +
		object("Secret", "login", "data: {user: YWxpY2U=, password: b2xk}", "stringData: {password: new}") +
		n.pod("web", containers(demo("c", "echo $(PLAIN) $(PASSWORD) -- sleep", `envFrom: [
			{configMapRef: {name: first}}, {configMapRef: {name: second}}, {prefix: DB_, secretRef: {name: login}},
			{configMapRef: {name: absent, optional: true}}, {secretRef: {name: absent, optional: true}}]`, `env: [
			{name: OWN, value: own},
			{name: EMPTY},
			{name: KEY, valueFrom: {configMapKeyRef: {name: second, key: LATER}}},
			{name: RAW_KEY, valueFrom: {configMapKeyRef: {name: first, key: RAW}}},
			{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}},
			{name: URL, value: "$(DB_user):$(PASSWORD)@$(BELOW)/$$(OWN)"},
			{name: BELOW, value: below},
			{name: NO_MAP, valueFrom: {configMapKeyRef: {name: absent, key: k, optional: true}}},
			{name: NO_KEY, valueFrom: {secretKeyRef: {name: login, key: absent, optional: true}}}]`))))

	n.expectEnvironment("web/c", map[string]string{
		"PLAIN": "first", "LATER": "second", "OWN": "own", "RAW": "$(PLAIN)", "DB_user": "alice", "DB_password": "new",
		"EMPTY": "", "KEY": "second", "RAW_KEY": "$(PLAIN)", "PASSWORD": "new", "URL": "alice:new@$(BELOW)/$(OWN)",
	})
	n.lacks("the environment", n.run("web/c", "env"), "NO_MAP", "NO_KEY")
	n.AwaitBody("/containerLogs/web/c", "first new\n")
}

func TestEnvironmentFromThePod(t *testing.T) {
	n := startNode(t, "-hostname_override=edge")
	field := func(name, path string) string {
		return fmt.Sprintf("{name: %s, valueFrom: {fieldRef: {fieldPath: %q}}}", name, path)
	}
	resource := func(name, members string) string {
		return fmt.Sprintf("{name: %s, valueFrom: {resourceFieldRef: {resource: %s}}}", name, members)
	}
	variables := []string{
		field("NAME", "metadata.name"), field("NAMESPACE", "metadata.namespace"), field("UID", "metadata.uid"),
		field("LABEL", "metadata.labels['app']"), field("NOTE", "metadata.annotations['note']"),
		field("NODE", "spec.nodeName"), field("ACCOUNT", "spec.serviceAccountName"),
		field("POD_IP", "status.podIP"), field("POD_IPS", "status.podIPs"), field("HOST_IP", "status.hostIP"), field("HOST_IPS", "status.hostIPs"),
		resource("CORES", "limits.cpu"), resource("MILLICORES", "limits.cpu, divisor: 1m"), resource("BYTES", "limits.memory"),
		resource("ASKED_CPU", "requests.cpu, divisor: 1m"), resource("ASKED_MIB", "requests.memory, divisor: 1Mi"),
		resource("ALL_CORES", "limits.cpu, containerName: free"), resource("ALL_BYTES", "limits.memory, containerName: free"),
		resource("NO_REQUEST", "requests.memory, containerName: free"),
	}
	n.Apply(n.pod("web, labels: {app: shop}, annotations: {note: two words}", spec("serviceAccountName: robot", containers(
		demo("c", "sleep", "env: ["+strings.Join(variables, ", ")+"]", "resources: {limits: {cpu: 500m, memory: 64Mi}, requests: {cpu: 250m, memory: 32Mi}}"),
		demo("free", "sleep")))))

	pod, machine := decode[corev1.Pod](n, n.Get("/pods/default/web")), decode[cadvisor.MachineInfo](n, n.Get("/spec"))
	if pod.Status.PodIP == "" || pod.Status.HostIP == "" {
		t.Errorf("an address is missing: %+v", pod.Status)
	}
	n.expectEnvironment("web/c", map[string]string{
		"NAME": "web", "NAMESPACE": "default", "UID": string(pod.UID), "LABEL": "shop", "NOTE": "two words", "NODE": "edge", "ACCOUNT": "robot",
		"POD_IP": pod.Status.PodIP, "POD_IPS": pod.Status.PodIP, "HOST_IP": pod.Status.HostIP, "HOST_IPS": pod.Status.HostIP,
		"CORES": "1", "MILLICORES": "500", "BYTES": "67108864", "ASKED_CPU": "250", "ASKED_MIB": "32",
		"ALL_CORES": fmt.Sprint(machine.NumCores), "ALL_BYTES": fmt.Sprint(machine.MemoryCapacity), "NO_REQUEST": "0",
	})
}
