//go:build e2e

package membership_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container/fake"
	"podagent/internal/cluster"
)

func TestMachineIsDescribedAndAlive(t *testing.T) {
	m := newStore(t).machine("box")
	m.until("it is alive", func() bool { return m.alive().Lease != 0 })
	if m.get(cluster.MachinesPrefix+"box").CreateRevision >= m.alive().CreateRevision {
		t.Error("the lease came before the description")
	}
	m.putService("web", corev1.ServiceTypeLoadBalancer, 9000)
	m.list(entry("a", "u1", `"cpu": 500, "ports": [{"containerPort": 80, "hostPort": 81}]`))
	m.untilReady("a")
	_, err := m.Post(t.Context(), agent.Post{Body: []byte(`
{apiVersion: v1, kind: Pod, metadata: {name: own}, spec: {containers: [{name: c, image: "app:1", resources: {requests: {cpu: 250m}}, ports: [{containerPort: 80, hostPort: 82}]}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: own}, spec: {type: NodePort, selector: {app: own}, ports: [{port: 80, nodePort: 30001}]}}`)})
	m.must(err)
	m.until("only what was posted is local", func() bool { return fmt.Sprint(m.description().Local) == "{250 0 1 [{ 82 TCP} { 30001 TCP}]}" })
	if got := m.description(); got.Address != "10.0.0.1" || got.Capacity.Pods != 250 || got.Capacity.MilliCPU == 0 || got.Capacity.Memory == 0 {
		t.Errorf("got %+v", got)
	}

	_, err = m.client.Revoke(t.Context(), clientv3.LeaseID(m.alive().Lease))
	m.must(err)
	m.delete(cluster.MachinesPrefix)
	m.until("both are back", func() bool { return m.alive().Lease != 0 && m.description().Address != "" })

	m.runtime.Intercept(func(context.Context, fake.Call) error { return errors.New("the engine is down") })
	m.runtime.BreakEventStreams()
	m.until("it is unhealthy", func() bool { return strings.Contains(m.description().Unhealthy, "the engine is down") })
}

func TestRestartLeavesNoGapAndNoBlip(t *testing.T) {
	m := newStore(t).machine("box")
	m.list(entry("a", "u1"))
	m.untilReady("a")
	m.until("it is alive", func() bool { return m.alive().Lease != 0 })
	m.halt()
	before := m.alive()
	watching, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	history := m.client.Watch(watching, cluster.StatusPrefix, clientv3.WithPrefix(), clientv3.WithRev(m.put("/other", "")))

	// The runtime answers only once the agent has read its list and written a status.
	answer := make(chan struct{})
	m.runtime.Intercept(func(ctx context.Context, _ fake.Call) error {
		select {
		case <-answer:
		case <-ctx.Done():
		}
		return ctx.Err()
	})
	m.list(entry("a", "u1"), entry("root", "u2", `"privileged": true`), entry("last", "u3"))
	m.start()
	m.until("it reports under a new lease", func() bool { return m.status("root").Refused != "" && m.alive().Lease != before.Lease })
	if unhealthy := m.description().Unhealthy; unhealthy != "" || m.alive().CreateRevision != before.CreateRevision {
		t.Errorf("there was a gap, or it is unhealthy: %q", unhealthy)
	}
	close(answer)
	for reply := range history {
		for _, event := range reply.Events {
			var status cluster.Status
			_ = json.Unmarshal(event.Kv.Value, &status)
			if string(event.Kv.Key) == cluster.StatusKey("box", "a") && !ready(status) {
				t.Fatalf("the adopted pod was reported as %q", event.Kv.Value)
			} else if status.UID == "u3" && ready(status) {
				return
			}
		}
	}
	t.Fatal("the last pod was never reported as ready")
}

func TestManyStatusesAreWrittenOnce(t *testing.T) {
	s := newStore(t)
	var entries []string
	for i := range 200 {
		entries = append(entries, entry(fmt.Sprint("p", i), fmt.Sprint("u", i), `"privileged": true`))
	}
	m := s.machine("box")
	m.list(entries...)
	s.until("the last is reported", func() bool { return m.status("p99").Refused != "" })
	m.list(append(entries, entry("a", "ua"))...)
	m.untilReady("a")
	if writes := s.get(cluster.StatusKey("box", "p0")).Version; writes != 1 {
		t.Errorf("an unchanged status was written %d times", writes)
	}
}

func TestTwoAgentsUnderOneNameBothWarn(t *testing.T) {
	s := newStore(t)
	for _, m := range []*machine{s.machine("box"), s.machine("box")} {
		s.until("it warns", func() bool { return strings.Contains(m.warnings(), "DuplicateHostname") })
	}
}
