package agent_test

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"podagent/agent"
	"podagent/agent/container/fake"
	"podagent/agent/internal/network/fakenet"
	"podagent/agent/source"
)

// simModel is the user and the judge of a history.
type simModel interface {
	// showDirectory sends the agent's source what the files now hold.
	showDirectory()
	// atRest is called when time has passed and the agent lives.
	atRest()

	// These are called with the rig's lock.
	mayDie() bool
	agentDied()
	removedFromOutside(fake.Instance)
}

// simRig is a machine whose agent, runtime and containers can be made to fail.
type simRig struct {
	t       *testing.T
	seed    uint64
	model   simModel
	counts  *tally
	machine *fakenet.Runtime
	root    string
	// onEngineNetwork says that the agent may not run the network.
	onEngineNetwork bool
	// background holds the calls that the machine is still working on.
	background simEffects

	// These are nil while no agent runs.
	agent *agent.Agent
	dir   *simDirectory
	stop  func()

	// mu guards the rest. The machine's own lock comes first.
	mu sync.Mutex
	*journal
	weather weather
	process *simProcess
}

// onRig plays a history in virtual time, on a machine that has the image app:1 and can pull app:2.
func onRig(t *testing.T, seed uint64, counts *tally, play func(*simRig)) *journal {
	home := dirInMemory(t)
	defer os.RemoveAll(home)
	record := &journal{}
	synctest.Test(t, func(t *testing.T) {
		s := &simRig{t: t, seed: seed, counts: counts, machine: fakenet.Wrap(fake.New()), root: filepath.Join(home, "root"), journal: record}
		s.began, s.weather.calls = time.Now(), map[string]uint64{}
		s.machine.AddImage("app:1")
		s.machine.PublishImage("app:2")
		// Every other machine is like Docker in this, and the rest like containerd.
		s.machine.SlowSandboxes(time.Duration(seed%2) * 300 * time.Millisecond)
		s.machine.Net.Intercept(s.networkCall)
		s.must(os.Mkdir(s.root, 0o700))
		play(s)
		s.stop()
		s.background.Wait()
	})
	return record
}

func (s *simRig) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *simRig) must(err error) {
	if err != nil {
		s.locked(func() { s.fail("error", "%v", err) })
	}
}

// note adds to the history and the counts.
func (s *simRig) note(kind, detail string) {
	s.counts.add(kind)
	s.locked(func() { s.log("%s %s", kind, detail) })
}

func (s *simRig) startAgent() {
	if s.agent != nil {
		return
	}
	process := &simProcess{Runtime: s.machine, sim: s, died: make(chan struct{})}
	s.locked(func() {
		s.process, s.weather.callsToLive = process, 0
		s.log("the agent starts")
	})
	s.dir = &simDirectory{snapshots: make(chan source.Snapshot, 1)}
	s.model.showDirectory()
	config := agent.Config{RootDir: s.root, Hostname: "box", Runtime: process, Sources: []source.Source{s.dir}, MaxDeadContainers: simMaxDead, MaxBackoff: simMaxBackoff}
	started, err := agent.New(config)
	if err != nil {
		s.t.Fatalf("seed %d: the agent does not start: %v", s.seed, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { started.Run(ctx) })
	s.agent, s.stop = started, func() {
		cancel()
		running.Wait()
	}
	s.pass(0)
}

// kill cuts the agent off, and needs s.mu. Its goroutines cannot be halted, so
// they lose the runtime, and the root directory is moved from under them.
func (s *simRig) kill() {
	if s.process.dead() {
		return
	}
	close(s.process.died)
	if err := os.Rename(s.root, s.root+".kept"); err != nil {
		s.fail("error", "%v", err)
	}
	s.model.agentDied()
	s.log("the agent dies")
}

// pass lets time go by, and clears away an agent that died meanwhile.
func (s *simRig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
	if s.agent != nil && s.process.dead() {
		s.stop()
		s.agent, s.dir = nil, nil
		s.must(os.RemoveAll(s.root))
		s.must(os.Rename(s.root+".kept", s.root))
	}
	if s.agent != nil {
		s.model.atRest()
	}
}

func (s *simRig) rescan() {
	if s.agent != nil {
		s.model.showDirectory()
		s.pass(0)
	}
}
