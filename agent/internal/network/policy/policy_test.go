package policy

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podagent/internal/podnet"
	"podagent/manifests"
)

var subnet = podnet.Subnet{Prefix: netip.MustParsePrefix("10.0.0.0/16")}

func parse(tb testing.TB, format string, args ...any) manifests.Object {
	tb.Helper()
	result := manifests.Parse(fmt.Appendf(nil, format, args...), manifests.Options{})
	if len(result.Errors) > 0 {
		tb.Fatal(result.Errors)
	}
	return result.Objects[0]
}

func policyOf(tb testing.TB, namespace string, number int, spec string) *networkingv1.NetworkPolicy {
	tb.Helper()
	const format = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {namespace: %s, name: p%d}, spec: {%s}}"
	return parse(tb, format, namespace, number, spec).Value().(*networkingv1.NetworkPolicy)
}

// podOf has the address 10.0.0.0 plus host.
func podOf(tb testing.TB, host int, namespace, labels, ports, more string) Pod {
	tb.Helper()
	const format = "{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: p, labels: {%s}}, spec: {containers: [{name: c, image: i, ports: [%s]}], %s}}"
	return Pod{parse(tb, format, namespace, labels, ports, more).Pod, netip.AddrFrom4([4]byte{10, 0, byte(host >> 8), byte(host)})}
}

// describe gives a line such as ".4 ingress: .5-.6 TCP/80-80; .9", with the subnet left out of addresses.
func describe(isolations []podnet.Isolation) string {
	var lines []string
	for _, isolation := range isolations {
		var allowed []string
		for _, allowance := range isolation.Allowed {
			var words []string
			for _, peers := range allowance.Peers {
				words = append(words, strings.Join(slices.Compact([]string{peers.First.String(), peers.Last.String()}), "-"))
			}
			for _, ports := range allowance.Ports {
				words = append(words, fmt.Sprintf("%s/%d-%d", ports.Protocol, ports.First, ports.Last))
			}
			allowed = append(allowed, strings.Join(words, " "))
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s: %s", isolation.Address, isolation.Direction, strings.Join(allowed, "; "))))
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), "10.0.0.", ".")
}

func TestCompile(t *testing.T) {
	const (
		db, all = "podSelector: {matchLabels: {app: db}}, ", "0.0.0.0-255.255.255.255"
		out     = db + "policyTypes: [Egress], egress: "
		inits   = "initContainers: [{name: s, image: i, restartPolicy: Always, ports: [{name: side, containerPort: 9}]}, {name: o, image: i, ports: [{name: once, containerPort: 7}]}]"
	)
	pods := []Pod{
		podOf(t, 9, "ops", "app: web", "{name: http, containerPort: 80}", ""),
		podOf(t, 5, "shop", "app: web", "{name: http, containerPort: 80}", ""),
		podOf(t, 6, "shop", "app: web, new: x", "{name: http, containerPort: 8080}", ""),
		podOf(t, 4, "shop", "app: db", "{name: sql, containerPort: 5432}", inits),
		{Object: podOf(t, 0, "shop", "app: db", "", "").Object},
	}
	for _, c := range []struct{ name, specs, want string }{
		{"deny all", "", ".4 ingress:\n.5 ingress:\n.6 ingress:"},
		{"nobody selected", "podSelector: {matchLabels: {app: none}}", ""},
		{"egress implies ingress", db + "egress: [{}]", ".4 ingress:\n.4 egress: " + all},
		{"rules of another type", db + "policyTypes: [Egress], ingress: [{}]", ".4 egress:"},
		{"own namespace", db + "ingress: [{from: [{podSelector: {matchLabels: {app: web}}}]}]", ".4 ingress: .5-.6"},
		{"no such peer", db + "ingress: [{from: [{podSelector: {matchLabels: {app: none}}}]}]", ".4 ingress:"},
		{"declared label", db + "ingress: [{from: [{namespaceSelector: {matchLabels: {team: ops}}}]}]", ".4 ingress: .9"},
		{"both selectors", db + "ingress: [{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}, podSelector: {matchLabels: {new: x}}}]}]", ".4 ingress: .6"},
		{"DNS is no client", db + "ingress: [{from: [{namespaceSelector: {}}]}]", ".4 ingress: .4-.6 .9"},
		{"policies add up", db + "ingress: [{ports: [{port: 1}]}]|" + db + "|" + db + "ingress: [{ports: [{protocol: SCTP}]}]", ".4 ingress: " + all + " TCP/1-1; " + all + " SCTP/0-65535"},
		{"ports merge", db + "ingress: [{ports: [{port: 85}, {port: 80, endPort: 90}, {port: 91}, {port: 92, protocol: UDP}]}]", ".4 ingress: " + all + " TCP/80-91 UDP/92-92"},
		{"own names", "ingress: [{ports: [{port: http}]}]", ".4 ingress:\n.5 ingress: " + all + " TCP/80-80\n.6 ingress: " + all + " TCP/8080-8080"},
		{"sidecar's name", db + "ingress: [{ports: [{port: side}, {port: once}, {port: sql, protocol: UDP}]}]", ".4 ingress: " + all + " TCP/9-9"},
		{"destinations' names", out + "[{ports: [{port: http}]}]", ".4 egress: .5 .9 TCP/80-80; .6 TCP/8080-8080"},
		{"names in a block", out + "[{to: [{ipBlock: {cidr: 10.0.0.6/31}}], ports: [{port: http}, {port: 1}]}]", ".4 egress: .6-.7 TCP/1-1; .6 TCP/8080-8080"},
		{"DNS", out + "[{to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}, podSelector: {matchLabels: {k8s-app: kube-dns}}}]}]", ".4 egress: .3"},
		{"DNS by name", out + "[{ports: [{port: dns, protocol: UDP}, {port: dns-tcp}]}]", ".4 egress: .3 TCP/53-53 UDP/53-53"},
		{"exceptions at the ends", out + "[{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [0.0.0.0/8, 255.0.0.0/8]}}]}]", ".4 egress: 1.0.0.0-254.255.255.255"},
		{"all excepted", out + "[{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.0.0.0/9, 10.128.0.0/9]}}]}]", ".4 egress:"},
		{"IPv6 out", out + "[{to: [{ipBlock: {cidr: '::/0'}}]}]", ".4 egress:"},
		{"relay by IPv6", db + "ingress: [{from: [{ipBlock: {cidr: '::/0'}}]}]", ".4 ingress: .2"},
		{"relay by IPv4", db + "ingress: [{from: [{ipBlock: {cidr: 0.0.0.0/0}}]}]", ".4 ingress: " + all},
		{"relay with an exception", db + "ingress: [{from: [{ipBlock: {cidr: '::/0', except: ['::/1']}}, {ipBlock: {cidr: 0.0.0.0/0, except: [128.0.0.0/1]}}]}]", ".4 ingress: 0.0.0.0-.1 .3-127.255.255.255"},
		{"relay by its address", db + "ingress: [{from: [{ipBlock: {cidr: 10.0.0.2/32}}]}]", ".4 ingress:"},
	} {
		world := World{Pods: pods, Subnet: subnet, Namespaces: map[string]labels.Set{"ops": {"team": "ops"}}}
		for i, spec := range strings.Split(c.specs, "|") {
			world.Policies = append(world.Policies, policyOf(t, "shop", i, spec))
		}
		if got := describe(Compile(world)); got != c.want {
			t.Errorf("%s: got\n%s\nwant\n%s", c.name, got, c.want)
		}
	}
}

func TestNoPolicyCostsNothing(t *testing.T) {
	world := World{Pods: []Pod{podOf(t, 4, "shop", "", "", "")}}
	if got, allocations := Compile(world), testing.AllocsPerRun(1, func() { Compile(world) }); got != nil || allocations > 0 {
		t.Errorf("got %v, with %v allocations", got, allocations)
	}
}

func TestSelects(t *testing.T) {
	policy := policyOf(t, "shop", 0, "podSelector: {matchLabels: {app: db}}")
	for pod, want := range map[*corev1.Pod]bool{
		podOf(t, 4, "shop", "app: db", "", "").Object:                  true,
		podOf(t, 4, "shop", "app: web", "", "").Object:                 false,
		podOf(t, 4, "ops", "app: db", "", "").Object:                   false,
		podOf(t, 4, "shop", "app: db", "", "hostNetwork: true").Object: false,
	} {
		if Selects(policy, pod) != want {
			t.Errorf("%s %v, hostNetwork %t: want %t", pod.Namespace, pod.Labels, pod.Spec.HostNetwork, want)
		}
	}
}

func BenchmarkCompile(b *testing.B) {
	const rules = `ingress: [{from: [{namespaceSelector: {}, podSelector: {matchLabels: {app: a%d}}}, {ipBlock: {cidr: 10.0.0.0/8, except: [10.9.0.0/16]}}], ports: [{port: http}]},
		{from: [{podSelector: {}}], ports: [{port: 9090}]}], egress: [{to: [{namespaceSelector: {}}], ports: [{port: http}, {port: 53, protocol: UDP}]}]`
	for name, selector := range map[string]string{"each selects 5 pods": "podSelector: {matchLabels: {app: a%[1]d}}, ", "each selects all": ""} {
		b.Run(name, func(b *testing.B) {
			world := World{Subnet: subnet}
			for i := range 250 {
				world.Pods = append(world.Pods, podOf(b, 4+i*37%1000, "shop", fmt.Sprintf("app: a%d, tier: t", i%50), fmt.Sprintf("{name: http, containerPort: %d}", 80+i%3), ""))
			}
			for i := range 50 {
				world.Policies = append(world.Policies, policyOf(b, "shop", i, fmt.Sprintf(selector+strings.Replace(rules, "%d", "%[1]d", 1), i)))
			}
			b.ReportAllocs()
			for b.Loop() {
				Compile(world)
			}
		})
	}
}
