package agent_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"podagent/agent/container/fake"
)

const (
	simHistories  = 200
	simRounds     = 2
	simMaxBackoff = 16 * time.Second
	simMaxDead    = 2
	// simPatience covers a Job's longest delay.
	simPatience = 15 * time.Minute
)

// TestSimulation plays seeded histories of edits and faults against the real
// agent, and checks that all it does has a cause. A fifth are on the engine's network.
func TestSimulation(t *testing.T) {
	playHistories(t, simHistories, func(seed uint64, counts *tally) string {
		return onRig(t, seed, counts, func(rig *simRig) {
			rig.onEngineNetwork = seed%5 == 0
			(&simulation{simRig: rig, random: rand.New(rand.NewPCG(seed, 0))}).play()
		}).report(t, seed)
	})
}

// simulation is one history on one machine.
type simulation struct {
	*simRig
	random *rand.Rand
	user   *simUser
	// The rig's lock guards the oracle.
	oracle *oracle
}

func (s *simulation) agentDied()                         { s.oracle.agentDied() }
func (s *simulation) removedFromOutside(i fake.Instance) { s.oracle.removedFromOutside(i.ID) }

// mayDie is false at the instant of a removal: the oracle could not tell whether that was stored.
func (s *simulation) mayDie() bool { return !s.oracle.removalDueNow() }

func (s *simulation) atRest() {
	pods := s.agent.Pods()
	s.locked(func() { s.oracle.identify(pods) })
}

func (s *simulation) play() {
	s.model, s.oracle, s.user = s, newOracle(s.simRig), newSimUser(s.random)
	s.machine.Watch(func(i fake.Instance) { s.locked(func() { s.oracle.observe(i) }) })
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
