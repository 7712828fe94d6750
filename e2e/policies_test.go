//go:build e2e

package e2e

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
)

func TestNetworkPolicies(t *testing.T) {
	t.Parallel()
	for name, newEngine := range networks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, port := newLoneNode(t, newEngine), testkit.FreePort(t)
			lan := n.newNeighbour()
			policy := func(name string, members ...string) string {
				return resource("networking.k8s.io/v1", "NetworkPolicy", name, members...)
			}
			admit := func(peer string) string {
				return policy("web", "podSelector: {matchLabels: {app: web}}", "ingress: [{from: [{"+peer+"}], ports: [{port: http}, {port: 8000, endPort: 8100, protocol: UDP}]}]")
			}
			n.Start()

			// A client is already sending when the pod starts, and the probe comes from the host.
			early := lan.socket(at(lan.host, port))
			n.Post(admit("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: friends}}, podSelector: {matchLabels: {role: friend}}") +
				n.pod("web, labels: {app: web}", containers(demo("c", "spawn serve -- udp-echo :8080", bothProtocols("containerPort: 8080, hostPort: %d", port),
					"readinessProbe: {httpGet: {path: /healthz, port: http}, "+brisk+"}"))) +
				service("web", "web", bothProtocols("port: 80, targetPort: 8080")) +
				n.client("friend, namespace: friends, labels: {role: friend}") + n.client("stranger, labels: {role: friend}"))
			n.Await("web", "is ready", func(s corev1.PodStatus) bool {
				exchange(early, "early", requestInterval)
				return named(s, "c").Ready
			})
			n.awaitEndpoints("web", 1)
			n.AwaitReady("stranger")
			n.AwaitBody("/run/friends/friend/c?cmd=/demo+get+http://web.default+--+udp+web.default:80+hi", "web: hi")
			lan.expectClient(at(lan.host, port), dropped)
			address := at(n.Status("web").PodIP, 8080)
			for _, to := range []string{at(n.awaitEndpoints("web", 1).ClusterIP, 80), address} {
				n.fails("stranger/c", "timeout 500ms -- connect "+to, "timed out")
			}
			n.lacks("what the pod received", n.Get("/containerLogs/web/c"), "early")

			n.Apply(admit("ipBlock: {cidr: " + lan.address + "/32}"))
			n.Eventually("the LAN is let in", func() bool { return exchange(early, "client", silence) == lan.address })
			n.fails("friends/friend/c", "timeout 500ms -- connect "+address, "timed out")

			// The first thing that this pod does is to send.
			n.Call(http.StatusOK, "DELETE", "/manifests?wait=3m", admit("podSelector: {}"))
			n.Post(policy("mute", "podSelector: {matchLabels: {app: mute}}", "policyTypes: [Egress]") +
				n.pod("mute, labels: {app: mute}", spec("restartPolicy: Never", containers(demo("c", "timeout 500ms -- udp "+address+" first")))))
			n.Await("mute", "ends", func(s corev1.PodStatus) bool { return named(s, "c").State.Terminated != nil })
			n.contains(n.Get("/containerLogs/mute/c"), "timed out")
			n.prints("stranger/c", "udp "+address+" hi", "web: hi")
			n.lacks("what the pod received", n.Get("/containerLogs/web/c"), "first")
		})
	}
}
