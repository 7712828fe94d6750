package ports

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/manifests"
)

func pod(name string) container.PodIdentity {
	return container.PodIdentity{UID: types.UID(name), Namespace: "ns", Name: name}
}

func tcp(ip string, port int32) []container.PortMapping {
	return []container.PortMapping{{HostIP: ip, HostPort: port, Protocol: corev1.ProtocolTCP}}
}

func workload(kind manifests.Kind, name string) manifests.Key {
	return manifests.Key{Kind: kind, Namespace: "ns", Name: name}
}

// expect takes an empty refusal for none.
func expect(t *testing.T, err error, refusal string) {
	t.Helper()
	if refusal == "" && err != nil || refusal != "" && (!errors.Is(err, ErrTaken) || !strings.Contains(err.Error(), refusal)) {
		t.Errorf("got %v; want %q", err, refusal)
	}
}

func TestAClaimIsAsGoodAsAPublishedPort(t *testing.T) {
	c := NewChecker(fake.New(), false)
	expect(t, c.Claim(pod("a"), tcp("", 80)), "")
	expect(t, c.Check(t.Context(), "a", tcp("", 80)), "")
	expect(t, c.Check(t.Context(), "b", tcp("127.0.0.1", 80)), "held by pod ns/a")
	if !c.Hold(pod("a"), tcp("", 81)) {
		t.Error("the port was given up in silence")
	}
	expect(t, c.Check(t.Context(), "b", tcp("", 80)), "")
}

func TestWhatTheAgentBindsIsNoClash(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	c, bound := NewChecker(fake.New(), true), tcp("127.0.0.1", int32(netip.MustParseAddrPort(listener.Addr().String()).Port()))
	expect(t, c.Check(t.Context(), "a", bound), "a process on this machine")
	c.HeldByAgent(bound[0].Overlaps)
	expect(t, c.ClaimForEdit(t.Context(), pod("a"), bound), "")
	expect(t, c.Check(t.Context(), "b", bound), "pod ns/a")
}

func TestAServiceTakesOverFromItsGateway(t *testing.T) {
	runtime, gateway := fake.New(), pod("_svc.web")
	runtime.AddNeighbour(container.Neighbour{Pod: &gateway, Ports: tcp("", 80)})
	c := NewChecker(runtime, false)
	c.Hold(gateway, tcp("", 80))
	expect(t, c.ClaimForEdit(t.Context(), ServiceIdentity("other", "web"), tcp("", 80)), "service ns/web")
	expect(t, c.ClaimForEdit(t.Context(), ServiceIdentity("ns", "web"), append(tcp("", 80), tcp("", 81)...)), "")
	expect(t, c.Claim(pod("web"), tcp("", 81)), "service ns/web")
}

func TestAnExternalAddressNeedNotBeLocal(t *testing.T) {
	c, web, foreign := NewChecker(fake.New(), true), ServiceIdentity("ns", "web"), tcp("203.0.113.9", 8080)
	expect(t, c.ClaimForEdit(t.Context(), web, foreign), "not an address of this machine")
	expect(t, c.ClaimForEdit(t.Context(), web, nil, foreign...), "")
	expect(t, c.ClaimForEdit(t.Context(), ServiceIdentity("ns", "late"), nil, foreign...), "service ns/web")
}

func TestWhichPodsShareAPort(t *testing.T) {
	web, job, set := workload(manifests.KindDeployment, "web"), workload(manifests.KindJob, "web"), workload(manifests.KindDaemonSet, "web")
	const refused = "pod ns/old"
	for name, test := range map[string]struct {
		old, next             manifests.Key
		oldOnHost, nextOnHost bool
		refusal               string
	}{
		"a Deployment":        {old: web, next: web},
		"a DaemonSet":         {old: set, next: set},
		"two workloads":       {old: web, next: set, refusal: refused},
		"a Job":               {old: job, next: job, refusal: refused},
		"bare pods":           {refusal: refused},
		"the old on the host": {old: web, next: web, oldOnHost: true, refusal: refused},
		"the new on the host": {old: web, next: web, nextOnHost: true, refusal: refused},
		"both on the host":    {old: web, next: web, oldOnHost: true, nextOnHost: true, refusal: refused},
	} {
		t.Run(name, func(t *testing.T) {
			runtime, old := fake.New(), pod("old")
			runtime.AddNeighbour(container.Neighbour{Pod: &old, Ports: tcp("", 80)})
			c := NewChecker(runtime, false)
			c.Enrol("old", test.old, test.oldOnHost)
			c.Enrol("next", test.next, test.nextOnHost)
			c.Hold(old, tcp("", 80))
			expect(t, c.Claim(pod("next"), tcp("", 80)), test.refusal)
			expect(t, c.Check(t.Context(), "next", tcp("", 80)), test.refusal)
		})
	}
}

func TestASuccessorLooksPastEveryPodOfItsWorkload(t *testing.T) {
	c, web := NewChecker(fake.New(), false), workload(manifests.KindStatefulSet, "web")
	c.Enrol("old", web, true)
	c.Hold(pod("old"), tcp("", 80))
	expect(t, c.CheckForSuccessor(t.Context(), "", web, tcp("", 80)), "")
	expect(t, c.CheckForSuccessor(t.Context(), "", workload(manifests.KindStatefulSet, "db"), tcp("", 80)), "pod ns/old")
	c.Leave("old")
	expect(t, c.CheckForSuccessor(t.Context(), "", web, tcp("", 80)), "pod ns/old")
}
