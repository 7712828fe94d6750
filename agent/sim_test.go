package agent_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"podagent/agent"
	"podagent/agent/container/fake"
	"podagent/agent/internal/services/fakepath"
	"podagent/agent/source"
)

const (
	simHistories  = 200
	simRounds     = 2
	simMaxBackoff = 16 * time.Second
	simMaxDead    = 2
	// simPatience covers a Job's longest delay.
	simPatience = 15 * time.Minute
	// simMaxFailures ends a run that would only repeat itself.
	simMaxFailures = 5
)

// TestSimulation plays seeded histories of edits and faults against the real
// agent. PODAGENT_SIM_HISTORIES says how many, and PODAGENT_SIM_SEED is the first seed.
func TestSimulation(t *testing.T) {
	first, count := simSetting(t, "PODAGENT_SIM_SEED", 1), simSetting(t, "PODAGENT_SIM_HISTORIES", simHistories)
	silenceLog(t)
	// The heap is tiny, so the default would collect all the time.
	defer debug.SetGCPercent(debug.SetGCPercent(800))
	var (
		next, failures atomic.Uint64
		players        sync.WaitGroup
		counts         = tally{counts: map[string]int{}}
	)
	for range runtime.GOMAXPROCS(0) {
		players.Go(func() {
			for n := next.Add(1); n <= count && failures.Load() < simMaxFailures; n = next.Add(1) {
				if report := playHistory(t, first+n-1, &counts); report != "" {
					failures.Add(1)
					t.Error(report)
				}
			}
		})
	}
	players.Wait()
	for _, kind := range slices.Sorted(maps.Keys(counts.counts)) {
		t.Logf("%9d %s", counts.counts[kind], kind)
	}
}

func simSetting(t *testing.T, name string, fallback uint64) uint64 {
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	value, err := strconv.ParseUint(text, 10, 64)
	if err != nil || value == 0 {
		t.Fatalf("%s is %q: give a whole number above 0", name, text)
	}
	return value
}

// silenceLog drops the agents' log, which would bury a failure's history.
func silenceLog(t *testing.T) {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	stderr := os.Stderr
	os.Stderr = null
	t.Cleanup(func() {
		os.Stderr = stderr
		null.Close()
	})
}

type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(kind string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[kind]++
}

// simulation is one history on one machine.
type simulation struct {
	t       *testing.T
	seed    uint64
	random  *rand.Rand
	counts  *tally
	machine *fake.Runtime
	root    string
	user    *simUser
	// background holds the calls that the machine is still working on.
	background simEffects

	// These are nil while no agent runs.
	agent *agent.Agent
	dir   *simDirectory
	stop  func()

	// mu guards the rest. The machine's own lock comes first.
	mu      sync.Mutex
	oracle  *oracle
	weather weather
	process *simProcess
}

// playHistory returns the report of a failure, or nothing.
func playHistory(t *testing.T, seed uint64, counts *tally) (report string) {
	// Every write of the agent's is synced, which is free in memory.
	home, err := os.MkdirTemp("/dev/shm", "podagent-sim-")
	if err != nil {
		home = t.TempDir()
	}
	defer os.RemoveAll(home)
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), counts: counts, machine: fake.New(), root: filepath.Join(home, "root")}
		s.play()
		if o := s.oracle; o.violation != "" {
			report = fmt.Sprintf("seed %d: %s\n%s\nThe seed fixes the steps but not the order of goroutines, so replay it several times:\n"+
				"PODAGENT_SIM_SEED=%d PODAGENT_SIM_HISTORIES=1 go test ./agent -run '^TestSimulation$' -count=50 -failfast",
				seed, o.violation, strings.Join(o.history, "\n"), seed)
		}
	})
	counts.add("histories")
	return report
}

func (s *simulation) play() {
	s.oracle, s.user = newOracle(s.counts), newSimUser(s.random)
	s.weather.calls = map[string]uint64{}
	s.machine.AddImage("app:1")
	s.machine.PublishImage("app:2")
	// Every other machine is like Docker in this, and the rest like containerd.
	s.machine.SlowSandboxes(time.Duration(s.seed%2) * 300 * time.Millisecond)
	s.machine.Watch(func(i fake.Instance) { s.locked(func() { s.oracle.observe(i) }) })
	s.must(os.Mkdir(s.root, 0o700))
	s.startAgent()
	for range 3 {
		s.edit(s.dice())
	}
	for round := 0; round < simRounds && s.oracle.violation == ""; round++ {
		s.user.lateImage = fmt.Sprintf("late:%d", round)
		for range 5 + s.random.IntN(14) {
			s.step()
		}
		s.heal()
		s.converge()
	}
	s.stop()
	s.background.Wait()
}

func (s *simulation) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *simulation) must(err error) {
	if err != nil {
		s.locked(func() { s.oracle.fail("error", "%v", err) })
	}
}

// note adds to the history and the counts.
func (s *simulation) note(kind, detail string) {
	s.counts.add(kind)
	s.locked(func() { s.oracle.log("%s %s", kind, detail) })
}

func (s *simulation) startAgent() {
	if s.agent != nil {
		return
	}
	process := &simProcess{Runtime: s.machine, sim: s, died: make(chan struct{})}
	s.locked(func() {
		s.process, s.weather.callsToLive = process, 0
		s.oracle.log("the agent starts")
	})
	s.dir = &simDirectory{snapshots: make(chan source.Snapshot, 1)}
	s.showDirectory()
	config := agent.Config{RootDir: s.root, Hostname: "box", Runtime: process, Sources: []source.Source{s.dir}, MaxDeadContainers: simMaxDead, MaxBackoff: simMaxBackoff}
	config.DataPath = &fakepath.Path{}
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
func (s *simulation) kill() {
	if s.process.dead() {
		return
	}
	close(s.process.died)
	if err := os.Rename(s.root, s.root+".kept"); err != nil {
		s.oracle.fail("error", "%v", err)
	}
	s.oracle.agentDied()
}

// pass lets time go by, and clears away an agent that died meanwhile.
func (s *simulation) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
	if s.agent != nil && s.process.dead() {
		s.stop()
		s.agent, s.dir = nil, nil
		s.must(os.RemoveAll(s.root))
		s.must(os.Rename(s.root+".kept", s.root))
	}
	if s.agent != nil {
		pods := s.agent.Pods()
		s.locked(func() { s.oracle.identify(pods) })
	}
}

// converge waits for the declared state, and sees that it lasts.
func (s *simulation) converge() {
	for waited := time.Duration(0); ; waited += 5 * time.Second {
		s.finishWork()
		s.pass(5 * time.Second)
		if s.difference() == "" {
			s.pass(simMaxBackoff + time.Second)
			if s.difference() == "" {
				s.locked(s.oracle.converged)
				return
			}
		}
		if waited > simPatience || s.oracle.violation != "" {
			difference := s.difference()
			s.locked(func() { s.oracle.fail("convergence", "%s", difference) })
			return
		}
	}
}

func (s *simulation) difference() (difference string) {
	dirs, _ := os.ReadDir(filepath.Join(s.root, "pods"))
	instances, pods := s.machine.Instances(), s.agent.Pods()
	s.locked(func() { difference = s.oracle.difference(instances, pods, dirs) })
	return difference
}
