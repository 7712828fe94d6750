//go:build e2e

package cluster

import (
	"fmt"
	"os"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
)

// grace is -machine_grace.
const grace = 4 * time.Second

func TestMain(m *testing.M) {
	if member := os.Getenv(memberVariable); member != "" {
		fmt.Fprintln(os.Stderr, runMember(member, os.Args[1]))
		os.Exit(1)
	}
	os.Exit(node.WithBinary(func() int {
		return node.WithPodregistry(func() int { return testkit.WithDockerds(m.Run) })
	}))
}

// rig is three machines on a bridge, with etcd and two copies of podregistry beside them.
type rig struct {
	testing.TB
	machines   []*machine
	members    []*process
	etcd       *clientv3.Client
	registries []*podregistry
	// api is the copy that the test talks to.
	api *podregistry
}

// newRig starts all but podregistry.
func newRig(t *testing.T) *rig {
	r := &rig{TB: t}
	r.ipHere("link add "+bridge+" address 02:00:00:00:00:01 type bridge", "address add "+bridgeAddress+"/24 dev "+bridge, "link set "+bridge+" up")
	t.Cleanup(func() { r.ipHere("link delete " + bridge) })
	r.startEtcd()
	for _, name := range []string{"one", "two", "three"} {
		r.addMachine(name)
	}
	r.etcdLeader()
	for _, m := range r.machines {
		m.agent.Start()
	}
	return r
}

func (r *rig) startPodregistries() {
	for _, name := range []string{"first", "second"} {
		r.registries = append(r.registries, r.startPodregistry("the "+name+" podregistry",
			"-hostname_override="+name, "-etcd_servers="+etcdServers(), fmt.Sprint("-machine_grace=", grace)))
	}
	for _, registry := range r.registries {
		r.awaitServing(registry)
	}
	// The one that does not lead must serve as well.
	_, r.api = r.leader()
}

// step runs one part of the test, which ends with the first that fails.
func (r *rig) step(name string, run func()) {
	parent := r.TB.(*testing.T)
	reportTo := func(t testing.TB) {
		r.TB = t
		for _, m := range r.machines {
			m.agent.TB = t
		}
	}
	passed := parent.Run(name, func(t *testing.T) {
		reportTo(t)
		defer reportTo(parent)
		run()
	})
	if !passed {
		parent.FailNow()
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// eventually waits until check finds nothing wrong, or else prints what it found last.
func (r *rig) eventually(what string, check func() error) {
	r.Helper()
	var err error
	defer func() {
		if err != nil {
			r.Logf("waiting until %s: %v", what, err)
		}
	}()
	testkit.Eventually(r, what, func() bool {
		err = check()
		return err == nil
	})
}

// throughout checks for that long, where the point is that a timer sets nothing off.
func (r *rig) throughout(length time.Duration, what string, check func() error) {
	r.Helper()
	pace := time.NewTicker(250 * time.Millisecond)
	defer pace.Stop()
	for start := time.Now(); time.Since(start) < length; <-pace.C {
		if err := check(); err != nil {
			r.Fatalf("after %v it is no longer so that %s: %v", time.Since(start).Round(time.Millisecond), what, err)
		}
	}
}
