//go:build e2e

package membership_test

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/source"
	"podagent/agent/source/etcd"
	"podagent/internal/cluster"
	"podagent/internal/cluster/etcdserver"
	"podagent/internal/testkit"
	"podagent/manifests"
)

func TestRefusedEntriesStallOnlyThemselves(t *testing.T) {
	m := newStore(t).machine("box", func(c *agent.Config) { c.MaxPods = 2 })
	m.list(entry("web", "u0"))
	m.untilRuns("web")
	// The refused entry has the removed pod's name in it, and must not pass for it.
	m.list(entry("web-root", "u1", `"privileged": true`), entry("a", "u2"), entry("b", "u3"), entry("c", "u4"))
	m.untilReady("b")
	m.until("web and its status are gone", func() bool { return !m.runs("web") && m.status("web").UID == "" })
	for id, want := range map[string]cluster.Status{"web-root": {UID: "u1", Refused: "privileged"}, "c": {UID: "u4", Refused: "-max_pods"}} {
		if got := m.status(id); got.UID != want.UID || !strings.Contains(got.Refused, want.Refused) || m.runs(id) {
			t.Errorf("%s: got %+v", id, got)
		}
	}

	m.list(entry("a", "u2", `"privileged": true`), entry("b", "u5"))
	m.until("b is a new pod", func() bool { b := m.status("b"); return b.UID == "u5" && ready(b) })
	if a := m.status("a"); a.Refused == "" || !ready(a) {
		t.Errorf("a should go on, with its edit refused: %+v", a)
	}
}

func TestOnlyAnIntendedRemovalStopsAPod(t *testing.T) {
	s := newStore(t)
	s.put(cluster.FormatKey, "1")
	s.putService("web", corev1.ServiceTypeClusterIP, 80)
	machines := map[string]*machine{"fresh": s.machine("fresh")}
	for _, name := range []string{"empty", "garbage", "untold", "missing", "renamed", "amnesiac", "emptied"} {
		machines[name] = s.machine(name)
		machines[name].list(entry("a", "u1"))
	}
	for name, m := range machines {
		if m.until("the Service arrives", func() bool { return m.routed() }); name != "fresh" {
			m.untilReady("a")
		}
	}
	s.put(cluster.ListKey("empty"), "")
	s.put(cluster.ListKey("garbage"), `[{"id": "b"`)
	machines["untold"].list(`{"containers": 1}`, entry("b", "u2"))
	s.delete(cluster.ListKey("missing"))
	s.delete(cluster.ListKey("amnesiac"))
	s.delete(cluster.ServiceTree)
	renamed, amnesiac := machines["renamed"], machines["amnesiac"]
	renamed.halt()
	renamed.config.Hostname = "other"
	renamed.list()
	renamed.start()
	amnesiac.halt()
	s.must(os.RemoveAll(amnesiac.config.RootDir))
	s.must(os.Mkdir(amnesiac.config.RootDir, 0o700))
	amnesiac.start()
	for name, problem := range map[string]string{
		"empty": "is empty", "garbage": "cannot use the list", "untold": "cannot tell which pod", "missing": "has no key", "amnesiac": "no stored declaration",
	} {
		machines[name].untilProblem(problem)
	}
	renamed.untilProblem(cluster.ListKey("other") + " applied")

	// This removal begins last, so it outlasts the delay of any other.
	machines["emptied"].list()
	s.until("[] removes the pod", func() bool { return len(machines["emptied"].Pods()) == 0 })
	for name, m := range machines {
		if name != "fresh" && name != "emptied" && !m.runs("a") {
			t.Errorf("%s: the pod was removed", name)
		}
		if kept := name == "missing"; name != "amnesiac" && (len(m.Services()) > 0) != kept {
			t.Errorf("%s: got the Services %v", name, m.Services())
		}
	}
	machines["untold"].untilRuns("b")
	if warnings := machines["fresh"].warnings(); warnings != "" {
		t.Errorf("a machine with no list complains: %s", warnings)
	}
	if local := renamed.description().Local; local.Pods != 1 {
		t.Errorf("the old list's pod should count as local: %+v", local)
	}
}

func TestWipedOrNewerStoreRemovesNothing(t *testing.T) {
	s := newStore(t)
	s.putService("web", corev1.ServiceTypeClusterIP, 80)
	m, idle, clock := s.machine("box"), s.machine("idle"), s.machine("clock")
	m.list(entry("a", "u1"))
	clock.list(entry("a", "u1"))
	m.untilReady("a")
	clock.untilRuns("a")
	idle.untilRoutes("[{TCP 80 []} {TCP 32767 []}]")

	s.delete(cluster.Root)
	m.untilProblem("has no key")
	idle.untilProblem("has no key")
	clock.list()
	s.until("a removal's delay has passed", func() bool { return len(clock.Pods()) == 0 })
	m.untilReady("a")
	s.until("it is alive again", func() bool { return m.alive().Lease != 0 })
	if !idle.routed() || !m.routed() {
		t.Error("a Service was removed")
	}

	s.put(cluster.FormatKey, "2")
	m.list(entry("a", "u2"))
	s.until("it asks for an upgrade", func() bool { return strings.Contains(m.description().Unhealthy, "upgrade") })
	if killed := m.runtime.KilledContainers(); len(killed) > 0 {
		t.Errorf("stopped %v", killed)
	}
}

func TestRebootWhileEtcdIsAwayAndCompacted(t *testing.T) {
	s := newStore(t)
	m, watcher := s.machine("box"), s.machine("watcher")
	s.putService("web", corev1.ServiceTypeClusterIP, 80)
	s.put(cluster.EndpointsPrefix+"web", `{"endpoints": ["10.0.0.2:7"]}`)
	m.list(entry("a", "u1", `"env": [{"name": "KEY", "value": "hunter2"}]`))
	m.untilReady("a")
	if strings.Contains(string(s.get(cluster.StatusKey("box", "a")).Value), "hunter2") {
		t.Error("the status holds a variable's value")
	}
	watcher.untilRoutes("[{TCP 80 [10.0.0.2:7]} {TCP 32767 []}]")
	m.until("the endpoint arrives", func() bool { return strings.Contains(fmt.Sprint(m.Services()), "10.0.0.2:7") })

	target := s.lead("")
	m.halt()
	m.boot()
	m.untilRuns("a")
	m.until("the stored endpoint is routed", func() bool { return strings.Contains(m.routes(), "10.0.0.2:7") })
	m.untilProblem("cannot read etcd")
	watcher.untilProblem("cannot read etcd")
	if warnings := m.warnings(); strings.Count(warnings, "cannot read etcd") != 1 {
		t.Errorf("the outage should be one event:\n%s", warnings)
	}

	watcher.list(entry("b", "u2"))
	_, err := s.client.Compact(t.Context(), s.put("/other", ""))
	s.must(err)
	s.lead(target)
	watcher.untilReady("b")
}

func TestEtcdRestoredToAnEarlierRevision(t *testing.T) {
	m := newStore(t).machine("box")
	for range 100 {
		m.put("/other", "")
	}
	m.list(entry("a", "u1"))
	m.untilReady("a")
	restored := m.fresh()
	m.list(entry("a", "u1"))
	m.put(cluster.StatusKey("box", "long-gone"), `{"uid": "u0"}`)
	m.lead(restored)
	m.untilReady("a")
	m.until("it is alive, and the stale status is gone", func() bool { return m.alive().Lease != 0 && m.status("long-gone").UID == "" })
	m.list(entry("a", "u1"), entry("b", "u2"))
	m.untilReady("b")
}

func TestRefusedCertificateIsNamed(t *testing.T) {
	t.Parallel()
	server, err := etcdserver.Start(t.Context(), etcdserver.Config{Dir: t.TempDir(), Port: testkit.FreePort(t), Address: "127.0.0.1"})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	connection := server.Connection()
	connection.CertFile, connection.KeyFile = "", ""
	link, err := etcd.Dial(connection, "box", netip.Addr{})
	if err != nil {
		t.Fatal(err)
	}
	defer link.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var last string
	named := func() bool {
		return strings.Contains(last, "certificate required") && strings.Contains(last, "-etcd_certfile")
	}
	etcd.NewSource(link, manifests.Options{}).Run(ctx, func(snapshot source.Snapshot) {
		if last = fmt.Sprint(snapshot.Err); named() {
			cancel()
		}
	})
	if !named() {
		t.Errorf("got %s", last)
	}
}
