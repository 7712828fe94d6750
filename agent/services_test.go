package agent_test

import (
	"context"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
)

// service returns a Service of the pods labelled app=web.
func service(name string, members ...string) string {
	return object("v1", "Service", name, append(members, "selector: {app: web}", "ports: [{port: 80, targetPort: 8080}]")...)
}

func (w *world) service(name string) agent.Service {
	w.Helper()
	all := w.Services()
	at := slices.IndexFunc(all, func(s agent.Service) bool { return s.Name == name })
	if at < 0 {
		w.Fatalf("no service %s", name)
	}
	return all[at]
}

func (w *world) gateway(name string) container.ID {
	for _, pod := range w.listing() {
		for _, sandbox := range pod.Sandboxes {
			if pod.Name == "_svc."+name && sandbox.State == container.StateRunning {
				return sandbox.ID
			}
		}
	}
	return ""
}

// routed returns what a Service's running gateway sends to.
func (w *world) routed(name string) []string { return w.path.Endpoints(w.gateway(name)) }

func (w *world) routedAt(name string, port uint16) []netip.AddrPort {
	for _, route := range w.path.Rules(w.gateway(name)).Routes {
		if route.Port == port {
			return route.Endpoints
		}
	}
	return nil
}

func (w *world) hostsFile(pod string) string {
	w.Helper()
	for _, mount := range w.runtime.Config(w.running(pod, "c").ID).Mounts {
		if mount.ContainerPath == "/etc/hosts" {
			content, err := os.ReadFile(mount.HostPath)
			w.must(err)
			return string(content)
		}
	}
	w.Fatalf("%s has no hosts file", pod)
	return ""
}

func TestOldPodsLeaveTheServiceBeforeTheyStop(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(web("image: app:1", "replicas: 2") + service("web")))
		if got := w.routed("web"); len(got) != 2 {
			w.Fatalf("after the wait, the gateway sends to %v", got)
		}
		old, pods := w.routed("web"), w.workload("web").Pods
		addresses := map[string]string{}
		for _, pod := range pods {
			addresses[pod] = w.pod(pod).Status.PodIP + ":8080"
		}
		w.runtime.Intercept(func(_ context.Context, call fake.Call) error {
			if call.Method != "KillContainer" {
				return nil
			}
			if routed := w.routed("web"); len(routed) < 2 || slices.Contains(routed, addresses[call.Pod]) {
				w.Errorf("%s is stopped while the gateway sends to %v", addresses[call.Pod], routed)
			}
			return nil
		})
		w.path.SetConnections(old...)
		w.catchUp()
		outcome := w.post(web("image: app:2", "replicas: 2"))
		w.pass(8 * time.Second)
		if killed := w.runtime.KilledContainers(); len(killed) > 0 {
			w.Fatalf("%v stopped with connections open", killed)
		}
		w.path.SetConnections()
		w.wait(outcome)
		w.pass(time.Minute)
		if killed := w.runtime.KilledContainers(); len(killed) != 2 {
			w.Fatalf("stopped %v", killed)
		}
	})
}

func TestServicesReachPodsThatAlreadyRun(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("client", "app:1"))
		w.wait(w.post(service("db")))
		w.pass(time.Second)
		address := w.service("db").ClusterIP
		if hosts := w.hostsFile("client"); !strings.Contains(hosts, address+"\tdb") || !strings.Contains(hosts, "db.default.svc.cluster.local") {
			w.Fatalf("hosts:\n%s", hosts)
		}
		w.expect("client/c", "")

		w.restart(w.powerCut)
		w.pass(time.Minute)
		if got := w.variable("client", "DB_SERVICE_HOST"); got != address {
			w.Fatalf("DB_SERVICE_HOST is %q; want %s", got, address)
		}

		w.wait(w.send(agent.Delete, service("db")))
		w.pass(time.Second)
		if hosts := w.hostsFile("client"); strings.Contains(hosts, "db") || len(w.listing()) != 1 {
			w.Fatalf("left %v, and the hosts:\n%s", w.listing(), hosts)
		}
	})
}

func TestRestartLeavesTheRulesAlone(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(web("image: app:1, readinessProbe: {exec: {command: [check]}}", "replicas: 2") + service("web")))
		before := w.routed("web")
		w.path.Intercept(func(gateway container.ID) error {
			if got := w.path.Endpoints(gateway); !slices.Equal(got, before) {
				w.Errorf("the gateway sent to %v; want %v", got, before)
			}
			return nil
		})
		w.restart()
		w.pass(time.Minute)
		if got := w.routed("web"); len(got) != 2 || !slices.Equal(got, before) {
			w.Fatalf("the gateway sends to %v; want %v", got, before)
		}
	})
}

func TestNodePortsAreKeptAndClashesNamed(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("holder", "app:1", hostPort(30000)))
		w.wait(w.post(service("b", "type: NodePort")))
		w.wait(w.post(service("a", "type: NodePort")))
		w.send(agent.Delete, simple("holder", "app:1"))
		w.restart(w.powerCut)
		w.pass(time.Minute)
		if a, b := w.service("a").Ports[0].HostPorts, w.service("b").Ports[0].HostPorts; !slices.Equal(a, []int32{30002}) || !slices.Equal(b, []int32{30001}) {
			w.Fatalf("a has %v, and b %v", a, b)
		}

		w.post(simple("late", "app:1", hostPort(30001)))
		w.expectStatus("late", "Pending", "HostPortUnavailable", "service default/b")
		if pods := w.Pods(); len(pods) != 1 {
			w.Fatalf("gateways are shown as pods: %v", pods)
		}
	})
}
