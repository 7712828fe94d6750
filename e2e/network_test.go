//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"podagent/internal/testkit"
)

// entries returns the rest of each line of a hosts or resolv.conf file that starts with key.
func entries(file, key string) []string {
	var found []string
	for line := range strings.Lines(file) {
		if words := strings.Fields(line); len(words) > 0 && words[0] == key {
			found = append(found, words[1:]...)
		}
	}
	return found
}

func (n *node) expectEntries(file, key string, want ...string) {
	n.Helper()
	for _, entry := range want {
		if !slices.Contains(entries(file, key), entry) {
			n.Errorf("no line %q has %q:\n%s", key, entry, file)
		}
	}
}

func (n *node) hostFile(path string) string {
	n.Helper()
	content, err := os.ReadFile(path)
	n.Must(err)
	return string(content)
}

// onHostNetwork returns a pod that serves on a loopback port of the host.
func (n *node) onHostNetwork(name string, port int, members ...string) string {
	return n.pod(name, spec(append(members, "hostNetwork: true", containers(
		demo("c", fmt.Sprint("serve 127.0.0.1:", port), fmt.Sprintf("ports: [{containerPort: %d, hostIP: 127.0.0.1}]", port))))...))
}

func TestNamespaces(t *testing.T) {
	n := startNode(t)
	idle := containers(demo("c", "sleep"))
	n.Apply(n.pod("net", spec("hostNetwork: true", idle)) + n.pod("pid", spec("hostPID: true", idle)) + n.pod("ipc", spec("hostIPC: true", idle)) +
		n.pod("shared", spec("shareProcessNamespace: true", containers(demo("c", "sleep"), demo("other", "sleep 7h")))))

	for _, namespace := range []string{"net", "pid", "ipc"} {
		hosts, err := os.Readlink("/proc/self/ns/" + namespace)
		n.Must(err)
		for _, pod := range []string{"net", "pid", "ipc", "shared"} {
			expect(n, "pod "+pod+" is in the host's "+namespace, n.run(pod+"/c", "ns", namespace) == hosts, pod == namespace)
		}
	}
	n.contains(n.run("shared/c", "ps"), "sleep 7h")

	before := n.Status("shared")
	expect(n, "replaced after a crash", replaced(before, n.crash("shared", "c")), "c")
	n.contains(n.run("shared/c", "ps"), "sleep 7h")
}

func TestHostNetwork(t *testing.T) {
	n, port := startNode(t), testkit.FreePort(t)
	n.Apply(n.onHostNetwork("web", port, "dnsPolicy: ClusterFirstWithHostNet", "hostAliases: [{ip: 127.0.0.9, hostnames: [extra.test]}]"))

	hostname, err := os.Hostname()
	n.Must(err)
	n.awaitServing(port, "Hello from "+hostname)
	if status := n.Status("web"); status.PodIP == "" || status.PodIP != status.HostIP {
		t.Errorf("podIP %q, hostIP %q", status.PodIP, status.HostIP)
	}
	hosts := n.run("web/c", "cat", "/etc/hosts")
	n.contains(hosts, strings.TrimSpace(n.hostFile("/etc/hosts")))
	n.expectEntries(hosts, "127.0.0.9", "extra.test")
	if len(entries(n.run("web/c", "cat", "/etc/resolv.conf"), "nameserver")) == 0 {
		t.Error("the pod has no nameserver")
	}
}

func TestHostPortClashesNameTheHolder(t *testing.T) {
	n, first, second := startNode(t), testkit.FreePort(t), testkit.FreePort(t)
	n.Apply(n.onHostNetwork("on-host", first) + n.simple("publisher", published(second)))

	n.Post(n.simple("bridged", published(first)) + n.onHostNetwork("twin", first) + n.onHostNetwork("direct", second))
	n.awaitRefusal("bridged", "HostPortUnavailable", "default/on-host")
	n.awaitRefusal("twin", "HostPortUnavailable", "default/on-host")
	n.awaitRefusal("direct", "HostPortUnavailable", "default/publisher")

	n.deletePod("twin")
	n.crashAndStart()
	n.awaitRefusal("bridged", "HostPortUnavailable", "default/on-host")
	n.deletePod("on-host")
	n.awaitServing(first, "Hello from bridged")
}

func TestHostnameAndAliases(t *testing.T) {
	n := startNode(t)
	web := func(alias string) string {
		return n.pod("web", spec("hostname: shop", "hostAliases: [{ip: 127.0.0.9, hostnames: [db, "+alias+"]}, {ip: '::1', hostnames: [six.test]}]",
			containers(demo("c", "sleep"))))
	}
	n.Apply(web("old.test"))
	before := n.Status("web")
	n.prints("web/c", "hostname", "shop")
	hosts := n.run("web/c", "cat", "/etc/hosts")
	n.expectEntries(hosts, before.PodIP, "shop")
	n.expectEntries(hosts, "127.0.0.1", "localhost")
	n.expectEntries(hosts, "127.0.0.9", "db", "old.test")
	n.expectEntries(hosts, "::1", "six.test")

	n.Apply(web("new.test"))
	n.AwaitBody("/run/web/c?cmd=/demo+cat+/etc/hosts", "new.test")
	n.lacks("/etc/hosts", n.run("web/c", "cat", "/etc/hosts"), "old.test")
	expect(n, "restarted", replaced(before, n.Status("web")), "")
}
