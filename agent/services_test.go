package agent_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"podagent/agent"
	"podagent/agent/container/fake"
	"podagent/agent/internal/network/fakenet"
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

// routed returns what a client of a Service's name is led to.
func (w *world) routed(name string) []string { return w.net.Behind("default", name) }

// expectLeads takes the empty address for all of the host's.
func (w *world) expectLeads(address string, port int, want ...string) {
	w.Helper()
	if got := w.net.Leads(address, port); !slices.Equal(got, want) {
		w.Fatalf("%s:%d leads to %v; want %v", address, port, got, want)
	}
}

// etcFile returns what the container c of a pod finds in /etc.
func (w *world) etcFile(pod, name string) string {
	w.Helper()
	for _, mount := range w.runtime.Config(w.running(pod, "c").ID).Mounts {
		if mount.ContainerPath == "/etc/"+name {
			content, err := os.ReadFile(mount.HostPath)
			w.must(err)
			return string(content)
		}
	}
	w.Fatalf("%s has no /etc/%s", pod, name)
	return ""
}

func TestOldPodsLeaveTheServiceBeforeTheyStop(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(web("image: app:1", "replicas: 2") + service("web")))
		if got := w.routed("web"); len(got) != 2 {
			w.Fatalf("after the wait, the Service leads to %v", got)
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
				w.Errorf("%s is stopped while the Service leads to %v", addresses[call.Pod], routed)
			}
			return nil
		})
		w.net.SetConnections(old...)
		w.catchUp()
		outcome := w.post(web("image: app:2", "replicas: 2"))
		w.pass(8 * time.Second)
		if killed := w.runtime.KilledContainers(); len(killed) > 0 {
			w.Fatalf("%v stopped with connections open", killed)
		}
		w.net.SetConnections()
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
		address, resolver := w.service("db").ClusterIP, w.etcFile("client", "resolv.conf")
		if got := w.net.Service("default", "db").ClusterIP.String(); got != address || !strings.Contains(resolver, "nameserver "+w.net.Subnet().DNS().String()+"\n") {
			w.Fatalf("DNS answers %s; want %s. The resolver:\n%s", got, address, resolver)
		}
		if hosts := w.etcFile("client", "hosts"); strings.Contains(hosts, "db") {
			w.Fatalf("hosts:\n%s", hosts)
		}
		w.expect("client/c", "")

		w.restart(w.powerCut)
		w.pass(time.Minute)
		if got := w.variable("client", "DB_SERVICE_HOST"); got != address {
			w.Fatalf("DB_SERVICE_HOST is %q; want %s", got, address)
		}

		w.wait(w.send(agent.Delete, service("db")))
		if name, routes := w.net.Service("default", "db"), w.net.Routes(address); name.Name != "" || len(routes) > 0 {
			w.Fatalf("left %v and %v", name, routes)
		}
	})
}

func TestOnTheEnginesNetworkNamesLeadToReadyPods(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("client", "app:1") + simple("server, labels: {app: web}", "app:1"))
		w.wait(w.post(service("db")))
		w.pass(time.Second)
		if hosts := w.etcFile("client", "hosts"); !strings.Contains(hosts, w.pod("server").Status.PodIP+"\tdb") || !strings.Contains(hosts, "db.default.svc.cluster.local") {
			w.Fatalf("hosts:\n%s", hosts)
		}
		if got := w.service("db"); got.Reason != "Unsupported" {
			w.Fatalf("the Service is %+v", got)
		}
		w.expect("client/c server/c", "")

		w.wait(w.send(agent.Delete, service("db")))
		w.pass(time.Second)
		if hosts := w.etcFile("client", "hosts"); strings.Contains(hosts, "db") {
			w.Fatalf("hosts:\n%s", hosts)
		}
	}, onEngineNetwork)
}

func TestRestartLeavesTheRulesAlone(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(web("image: app:1, readinessProbe: {exec: {command: [check]}}", "replicas: 2") + service("web")))
		before := w.routed("web")
		w.net.Intercept(func(fakenet.Method) error {
			if got := w.routed("web"); !slices.Equal(got, before) {
				w.Errorf("the Service led to %v; want %v", got, before)
			}
			return nil
		})
		w.restart()
		w.pass(time.Minute)
		if got := w.routed("web"); len(got) != 2 || !slices.Equal(got, before) {
			w.Fatalf("the Service leads to %v; want %v", got, before)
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
			w.Fatalf("the pods are %v", pods)
		}
	})
}
