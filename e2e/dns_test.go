//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestDNSRecords(t *testing.T) {
	n := startNode(t)
	const domain = ".default.svc.cluster.local."
	n.Apply(n.app("StatefulSet", "ring", containers(demo("c", "serve", serves)), "serviceName: ring", "replicas: 2", "podManagementPolicy: Parallel") +
		service("ring", "ring", "clusterIP: None", "ports: [{name: gossip, port: 8080}]") +
		service("web", "ring", "ports: [{name: www, port: 80, targetPort: http}]") +
		resource("v1", "Service", "alias", "type: ExternalName", "externalName: ring-1.ring"+domain) +
		n.client("far, namespace: other"))
	web, members := n.awaitEndpoints("web", 2).ClusterIP, []string{n.Status("ring-0").PodIP, n.Status("ring-1").PodIP}
	n.awaitName("ring-0/c", "ring", members...)

	for question, want := range map[string]string{
		"A web":                 web,
		"SRV _www._tcp.web":     "web" + domain + ":80",
		"PTR " + web:            "web" + domain,
		"A ring-1.ring":         members[1],
		"SRV _gossip._tcp.ring": fmt.Sprintf("ring-0.ring%s:8080 ring-1.ring%[1]s:8080", domain),
		"PTR " + members[1]:     "ring-1.ring" + domain,
		"CNAME alias":           "ring-1.ring" + domain,
	} {
		n.prints("ring-0/c", "lookup "+question, want)
	}
	n.prints("ring-0/c", "get http://alias:8080", "Hello from ring-1")

	n.prints("other/far/c", "resolve ring.default", strings.Join(slices.Sorted(slices.Values(members)), " "))
	n.fails("other/far/c", "resolve web.other.svc.cluster.local.", "no such host")
	// The last try goes to the host's resolver, which is not there.
	n.fails("other/far/c", "resolve web", "lookup web")
}

func TestDNSPolicies(t *testing.T) {
	n := startNode(t)
	const additions = `searches: [a.test, b.test], options: [{name: ndots, value: "2"}, {name: rotate}]`
	n.Apply(n.client("none", "dnsPolicy: None", "dnsConfig: {nameservers: [127.0.0.8, 127.0.0.9], "+additions+"}") +
		n.client("default", "dnsPolicy: Default", "dnsConfig: {"+additions+"}") + n.client("usual") +
		n.client("on-host", "hostNetwork: true") + n.client("on-both", "hostNetwork: true", "dnsPolicy: ClusterFirstWithHostNet"))
	file := func(pod string) string { return n.run(pod+"/c", "cat", "/etc/resolv.conf") }
	line := func(file, key string) string { return strings.Join(entries(file, key), " ") }
	host, cluster := line(n.hostFile("/etc/resolv.conf"), "nameserver"), line(file("usual"), "nameserver")
	if cluster == "" || cluster == host {
		t.Errorf("the cluster's name server is %q", cluster)
	}

	const searches = "default.svc.cluster.local svc.cluster.local cluster.local"
	for pod, want := range map[string][3]string{
		"none":    {"127.0.0.8 127.0.0.9", "a.test b.test", "ndots:2 rotate"},
		"default": {host, "a.test b.test", "ndots:2 rotate"},
		"usual":   {cluster, searches, "ndots:5"},
		"on-host": {host, "", ""},
		"on-both": {cluster, searches, "ndots:5"},
	} {
		got := file(pod)
		expect(n, "resolv.conf of "+pod, [3]string{line(got, "nameserver"), line(got, "search"), line(got, "options")}, want)
	}
	n.refuses(n.client("bare", "dnsPolicy: None"), "dnsConfig")
}
