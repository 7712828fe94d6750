//go:build e2e

package cluster

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"podagent/internal/cluster"
)

// moveTime is the silence after which a machine's replicas are replaced, and a little more.
const moveTime = cluster.LeaseTTL + grace + 2*time.Second

// killMember leaves the controller "worker".
func (r *rig) killMember() {
	earlier, leader := r.containers(r.machines...), r.etcdLeader()
	leader.kill()
	r.eventually("a write is taken", func() error {
		// One that met the election may have been stored all the same.
		if _, err := fetch(http.StatusOK, "GET", r.api.url+controllersPath+"/worker", ""); err == nil {
			return nil
		}
		_, err := fetch(http.StatusCreated, "POST", r.api.url+controllersPath, earlyController("worker", "worker", 1, 0))
		return err
	})
	r.awaitReady("name=worker", 1)
	r.awaitTiers()
	r.expectUndisturbed(earlier, r.machines...)
	leader.start(r)
}

func (r *rig) killLeader() {
	earlier := r.containers(r.machines...)
	leader, other := r.leader()
	leader.kill()
	r.api = other
	r.call(http.StatusOK, "PUT", controllersPath+"/worker", earlyController("worker", "worker", 2, 0))
	r.expectSpread(r.awaitReady("name=worker", 2))
	if next, _ := r.leader(); next != other {
		r.Errorf("%s leads", next.name)
	}
	r.expectUndisturbed(earlier, r.machines...)
	leader.start(r)
	r.awaitServing(leader)
}

func (r *rig) etcdOutage() {
	t, placements, earlier := r.awaitTiers(), r.awaitSettled(), r.containers(r.machines...)
	// This one has no back pod, so its agent must remember where the others' are.
	remote := r.machines[slices.IndexFunc(r.machines, func(m *machine) bool {
		return !slices.ContainsFunc(t.back, func(p pod) bool { return p.host() == m.name })
	})]
	for _, member := range r.members {
		member.kill()
	}
	remote.agent.Kill()
	r.must(r.flows(t))
	remote.agent.Start()
	r.throughout(moveTime, "traffic flows without etcd", func() error { return r.flows(t) })

	for _, member := range r.members {
		member.start(r)
	}
	r.etcdLeader()
	// etcd has just renewed every lease, so those that nobody keeps run out from now.
	r.throughout(moveTime, "traffic flows with etcd back", func() error { return r.flows(t) })
	r.leader()
	if now := r.awaitSettled(); !maps.Equal(now, placements) {
		r.Errorf("the pods were %v, and are %v", placements, now)
	}
	r.expectUndisturbed(earlier, r.machines...)
}

// awaitRestored waits until all replicas are ready on the other machines.
func (r *rig) awaitRestored(away *machine) {
	r.Helper()
	r.awaitTiers(away)
	r.awaitReady("name=worker", 2, away)
}

func (r *rig) cutOff() {
	t, bare, everywhere := r.awaitTiers(), r.awaitReady("name=bare", 1)[0], r.containers(r.machines...)
	m := r.machine(bare.host())
	replaced := slices.DeleteFunc(slices.Concat(t.front, t.back), func(p pod) bool { return p.host() != m.name })
	if len(replaced) != 2 {
		r.Fatalf("%s has %v, want a pod of each tier", m.name, ids(replaced))
	}
	r.ipHere("link set " + m.name + " down")
	r.awaitRestored(m)
	r.expectUndisturbed(everywhere, r.machines...)
	r.must(answeredBy(r.atPod(replaced[1], "/"), replaced[1:]))
	if now, err := read[pod](r.api, podsPath+"/bare"); err != nil || now.UID != bare.UID || now.host() != m.name || now.CurrentState.Ready {
		r.Errorf("the bare pod is %+v, %v; want it on %s still, and not known to be ready", now, err, m.name)
	}

	r.ipHere("link set " + m.name + " up")
	r.awaitSettled()
	r.expectDropped(m, replaced)
	r.awaitReady("name=bare", 1)
	r.awaitTiers()
	r.expectUndisturbed(slices.DeleteFunc(everywhere, func(name string) bool { return !strings.Contains(name, "bare") }), m)
}

func (r *rig) expectDropped(m *machine, pods []pod) {
	r.Helper()
	r.eventually(m.name+" has dropped the pods that were replaced", func() error {
		running := strings.Join(r.containers(m), " ")
		if slices.ContainsFunc(pods, func(p pod) bool { return strings.Contains(running, p.ID) }) {
			return fmt.Errorf("it runs %s", running)
		}
		return nil
	})
}

func (r *rig) powerCut() {
	back := r.awaitReady("tier=back", 2)[0]
	m := r.machine(back.host())
	r.powerOff(m)
	r.awaitRestored(m)
	r.powerOn(m)
	r.awaitSettled()
	r.expectDropped(m, []pod{back})
}
