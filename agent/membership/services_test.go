//go:build e2e

package membership_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/internal/cluster"
)

func TestServiceAcrossMachines(t *testing.T) {
	m := newStore(t).machine("box")
	m.putService("web", corev1.ServiceTypeClusterIP, 80)
	m.list(entry("a", "u1"))
	m.untilReady("a")
	own := m.status("a").Status.PodIP + ":8080"
	m.untilRoutes(fmt.Sprintf("[{TCP 80 [%s]} {TCP 32767 [%[1]s]}]", own))
	running, _ := m.runtime.Running("a", "c")
	if env := fmt.Sprint(m.runtime.Config(running.ID).Env); !strings.Contains(env, "WEB_SERVICE_PORT") || strings.Contains(env, "32767") {
		t.Errorf("the variables should have the port, and not the peer port: %s", env)
	}

	// The other machine sorts after any address that the pod may have got.
	m.put(cluster.EndpointsPrefix+"web", `{"endpoints": ["192.0.2.2:32767", "10.0.0.1:32767", "192.0.2.2:32767"]}`)
	const remote = "192.0.2.2:32767 192.0.2.2:32767"
	m.untilRoutes(fmt.Sprintf("[{TCP 80 [%s %s]} {TCP 32767 [%[1]s]}]", own, remote))
	if ports := m.Services()[0].Ports; len(ports) != 1 || len(ports[0].Endpoints) != 3 || len(ports[0].HostPorts) != 0 {
		t.Errorf("the Service shows %+v", ports)
	}

	m.runtime.Net.SetConnections(own)
	m.list()
	m.untilRoutes("[{TCP 80 [" + remote + "]} {TCP 32767 []}]")
	m.until("the pod is reported as leaving", func() bool { return m.status("a").Leaving })
	if !m.runs("a") {
		t.Error("the pod was stopped with a connection open")
	}
	m.runtime.Net.SetConnections()
	m.until("the drained pod stops", func() bool { return !m.runs("a") })
	if !slices.Equal(m.published(), []int32{32767}) {
		t.Errorf("the Service publishes %v", m.published())
	}
}

func TestPodsHostPortWinsOverAService(t *testing.T) {
	m := newStore(t).machine("box")
	m.putService("web", corev1.ServiceTypeLoadBalancer, 9000)
	m.until("the port is published", func() bool { return slices.Equal(m.published(), []int32{9000, 32767}) })

	m.list(entry("a", "u1", `"ports": [{"containerPort": 8080, "hostPort": 9000}]`))
	m.untilReady("a")
	m.until("the port is given up", func() bool { return slices.Equal(m.published(), []int32{32767}) })
	if want := "host port 9000/tcp is not published on this machine, because pod default/a has it"; !strings.Contains(m.warnings(), want) {
		t.Errorf("warnings: %s", m.warnings())
	}
	if shown := m.Services()[0].Ports[0].HostPorts; len(shown) > 0 {
		t.Errorf("the Service shows the host ports %v", shown)
	}

	m.list()
	m.until("the port is taken back", func() bool { return slices.Equal(m.published(), []int32{9000, 32767}) })
}

func TestUnservedServicesAreReported(t *testing.T) {
	m := newStore(t).machine("box")
	unserved := func(words string) func() bool {
		return func() bool { return strings.Contains(m.description().Unserved["web"], words) }
	}
	served := func() bool { return slices.Equal(m.published(), []int32{32767}) && len(m.description().Unserved) == 0 }
	local := []byte("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {a: b}, ports: [{port: 80}]}}")
	if _, err := m.Post(t.Context(), agent.Post{Mode: agent.Merge, Body: local}); err != nil {
		t.Fatal(err)
	}
	m.putService("web", corev1.ServiceTypeClusterIP, 80)
	m.until("the name is reported as taken", unserved("already declared"))
	if _, err := m.Post(t.Context(), agent.Post{Mode: agent.Delete, Body: local}); err != nil {
		t.Fatal(err)
	}
	m.until("the registry's Service takes over", served)

	m.list(entry("a", "u1", `"ports": [{"containerPort": 8080, "hostPort": 32767}]`))
	m.until("the peer port is reported as taken", unserved("peer port 32767"))
	m.list()
	m.until("it is served again", served)
}
