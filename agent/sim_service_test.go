package agent_test

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/agent/internal/network/fakenet"
)

const (
	serviceHistories = 50
	// serviceCalm is how long all must be well, with no program stopped, for the machine to count as settled.
	serviceCalm     = 30 * time.Second
	servicePatience = 6 * time.Minute
	// warmUp is how long a program takes to pass its readiness probe.
	warmUp = 700 * time.Millisecond
)

// serviceMove is something that the user does, or that befalls the machine.
type serviceMove func(*serviceSim, *rand.Rand, *app)

// mistakes are the moves that the agent promises to make harmless.
func mistakes() map[string]serviceMove {
	moves := map[string]serviceMove{
		"none":                     func(*serviceSim, *rand.Rand, *app) {},
		"good edit then a bad one": (*serviceSim).goodThenBad,
		"taken node port":          (*serviceSim).takeNodePort,
		"labels and selector":      (*serviceSim).relabel,
		"move":                     moveObject(false),
		"move into a typo":         moveObject(true),
		"slow checkout":            (*serviceSim).checkout,
		"appended write":           (*serviceSim).appendedWrite,
		"file cut short":           (*serviceSim).cutShort,
	}
	for _, f := range []flaw{
		missingImage, missingConfig, takenPort, hugeVariable, misspeltSysctl,
		refusedSandbox, refusedCreate, refusedStart, refusedSide, refusedInit, crashes, neverReady,
	} {
		moves[string(f)] = badEdit(f)
	}
	for name := range typos {
		moves[name] = typo(name)
	}
	return moves
}

var routine = []serviceMove{
	(*serviceSim).goodEdit, (*serviceSim).goodEdit, (*serviceSim).goodEdit, (*serviceSim).goodEdit, (*serviceSim).mend,
	(*serviceSim).scale, (*serviceSim).moveNodePort, (*serviceSim).removeOrReturn, (*serviceSim).replacePod, (*serviceSim).freePort,
}

var mishaps = []serviceMove{
	(*serviceSim).killSandbox, (*serviceSim).killSandbox, (*serviceSim).hang,
	func(s *serviceSim, random *rand.Rand, _ *app) { s.disturbContainer(random) },
	func(s *serviceSim, random *rand.Rand, _ *app) { s.changeWeather(random) },
	func(s *serviceSim, _ *rand.Rand, _ *app) { s.reboot() },
	func(s *serviceSim, _ *rand.Rand, _ *app) { s.crashAgent() },
	func(s *serviceSim, random *rand.Rand, _ *app) {
		s.locked(func() { s.weather.callsToLive = 1 + random.IntN(8) })
	},
}

// serviceStep has dice of its own, so that it does the same when others are left out.
type serviceStep struct {
	name string
	move serviceMove
	dice uint64
	// apps holds whom it is for, the first of them that is present.
	apps []int
}

// serviceScript is a history. A shorter one has fewer of the apps or of the steps.
type serviceScript struct {
	apps  []int
	steps []serviceStep
}

// newServiceScript draws a few kinds of mistake, which then meet each other and the mishaps often.
func newServiceScript(seed uint64, names []string) serviceScript {
	random, all := rand.New(rand.NewPCG(seed, 1)), mistakes()
	script := serviceScript{apps: []int{0, 1, 2}[:2+random.IntN(2)]}
	names = slices.Clone(names)
	random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	names = names[:min(len(names), 2+random.IntN(5))]
	apps := random.Perm(3)
	for round := range 2 {
		if round > 0 {
			script.steps = append(script.steps, serviceStep{name: "rests", apps: apps, move: func(s *serviceSim, _ *rand.Rand, _ *app) { s.settle() }})
		}
		// A round of mistakes alone must stop nothing.
		mistaken := pick(random, 4, 4, 4, 10)
		for range 3 + random.IntN(8) {
			// Trouble tends to stay with one app.
			apps = pick(random, apps, apps, random.Perm(3))
			step := serviceStep{name: "mishaps", move: pick(random, mishaps...), dice: random.Uint64(), apps: apps}
			if name, roll := pick(random, names...), random.IntN(10); roll < mistaken {
				step.name, step.move = "mistake: "+name, all[name]
			} else if roll < 6 {
				step.name, step.move = "routine edits", pick(random, routine...)
			}
			script.steps = append(script.steps, step)
		}
	}
	return script
}

// TestSimulationOfService plays seeded histories of mistakes and mishaps, and checks that
// whatever was serving, and was not removed or replaced on purpose by something that can
// start, is serving once the faults end. A mistake that can be foreseen stops nothing at all.
func TestSimulationOfService(t *testing.T) {
	known := slices.Sorted(maps.Keys(mistakes()))
	names := strings.Split(cmp.Or(os.Getenv("PODAGENT_SIM_MISTAKES"), strings.Join(known, ",")), ",")
	for _, name := range names {
		if !slices.Contains(known, name) {
			t.Fatalf("PODAGENT_SIM_MISTAKES has %q: give some of %q, joined by commas", name, known)
		}
	}
	playHistories(t, serviceHistories, func(seed uint64, counts *tally) string {
		play := func(script serviceScript, counts *tally) *journal {
			return onRig(t, seed, counts, func(rig *simRig) { (&serviceSim{simRig: rig}).play(script) })
		}
		script := newServiceScript(seed, names)
		outcome := play(script, counts)
		if outcome.violation != "" {
			counts.add("failed: " + outcome.check())
			// Whoever asks for more failures is counting them.
			if os.Getenv("PODAGENT_SIM_FAILURES") == "" {
				outcome = shrink(script, outcome, func(shorter serviceScript) *journal { return play(shorter, newTally()) })
			}
		}
		return outcome.report(t, seed)
	})
}

// shrink leaves out each step and app without which the same check still fails.
func shrink(script serviceScript, failure *journal, play func(serviceScript) *journal) *journal {
	try := func(shorter serviceScript) {
		if outcome := play(shorter); outcome.check() == failure.check() {
			script, failure = shorter, outcome
		}
	}
	for i := len(script.steps) - 1; i >= 0; i-- {
		try(serviceScript{script.apps, slices.Delete(slices.Clone(script.steps), i, i+1)})
	}
	for i := len(script.apps) - 1; i >= 0 && len(script.apps) > 1; i-- {
		try(serviceScript{slices.Delete(slices.Clone(script.apps), i, i+1), script.steps})
	}
	return failure
}

func (j *journal) check() string {
	check, _, _ := strings.Cut(j.violation, ":")
	return check
}

// serviceSim is one history of a few apps on one machine.
type serviceSim struct {
	*simRig
	apps           []*app
	files          *appFiles
	otherAgent     *fake.Runtime
	checkingRoutes atomic.Bool

	// The rig's lock guards these, and what each app is owed.
	hung        map[container.ID]bool
	lastStop    time.Time
	settledOnce bool
}

func (*serviceSim) atRest()      {}
func (*serviceSim) agentDied()   {}
func (*serviceSim) mayDie() bool { return true }

func (s *serviceSim) say(format string, args ...any) { s.locked(func() { s.log(format, args...) }) }

func (s *serviceSim) failed() (failed bool) {
	s.locked(func() { failed = s.violation != "" })
	return failed
}

func (s *serviceSim) play(script serviceScript) {
	s.model, s.files, s.otherAgent, s.hung = s, newAppFiles(), s.machine.OtherAgent(), map[container.ID]bool{}
	s.machine.AddNeighbour(container.Neighbour{ID: "other", Name: "other", Ports: published(neighbourPort)})
	s.machine.Watch(func(i fake.Instance) { s.locked(func() { s.observe(i) }) })
	s.machine.OnExec(s.probe)
	s.machine.Net.Intercept(func(method fakenet.Method) error {
		if method == fakenet.Program {
			s.checkRoutesSoon()
		}
		return s.networkCall(method)
	})
	for _, index := range script.apps {
		random := rand.New(rand.NewPCG(s.seed, uint64(2+index)))
		a := newApp(random, index)
		s.apps, a.spec.removed = append(s.apps, a), true
		if !a.scales() {
			var err error
			a.holder, err = s.otherAgent.RunPod(context.Background(), container.SandboxConfig{Ports: published(a.awaitedPort())})
			s.must(err)
		}
		for _, part := range appParts {
			if !a.posted {
				s.files.home[appObject{a, part}] = pick(random, appFileNames[:3]...)
			}
		}
	}
	for _, a := range s.apps {
		first := a.spec
		first.removed = false
		s.declare(a, first, a.String())
	}
	s.settle()
	for _, step := range script.steps {
		if !s.failed() {
			s.step(step, script.apps)
		}
	}
	s.settle()
	if len(s.files.slips) > 0 {
		s.mend(nil, nil)
		s.settle()
	}
}

func published(port int) []container.PortMapping {
	return []container.PortMapping{{HostPort: int32(port), ContainerPort: 80, Protocol: "TCP"}}
}

func (s *serviceSim) step(step serviceStep, present []int) {
	random := rand.New(rand.NewPCG(step.dice, 0))
	if random.IntN(3) > 0 {
		s.startAgent()
	}
	pause := upTo(random, pick(random, time.Millisecond, 300*time.Millisecond, time.Second, 4*time.Second, 4*time.Second, 15*time.Second))
	index := step.apps[slices.IndexFunc(step.apps, func(index int) bool { return slices.Contains(present, index) })]
	a, move := s.apps[slices.Index(present, index)], step.move
	if a.spec.removed && step.name != "mishaps" && step.name != "rests" {
		move = (*serviceSim).removeOrReturn
	}
	s.counts.add(step.name)
	move(s, random, a)
	s.pass(pause)
}

// settle ends the mishaps, waits until every app has what it is owed, and sees that this lasts.
// Mistakes stay as they are.
func (s *serviceSim) settle() {
	if s.failed() {
		return
	}
	s.say("the faults end")
	s.clearWeather()
	s.pass(0)
	s.startAgent()
	sights := make([]appSight, len(s.apps))
	for began, troubled := time.Now(), time.Now(); time.Since(troubled) < serviceCalm && !s.failed(); {
		s.pass(5 * time.Second)
		// A call that was under way may yet have killed it.
		s.startAgent()
		for n, a := range s.apps {
			sights[n] = s.look(a)
			legible, complaint := s.legible(a), s.complaint(a)
			s.locked(func() {
				check, trouble := "service not restored", a.shortfall(sights[n], legible)
				if trouble == "" && legible && !a.spec.removed && !a.spec.runs() && complaint == "" {
					check, trouble = "looks green", "does not run as declared"
				} else if trouble == "" && time.Since(s.lastStop) <= 5*time.Second {
					check, trouble = "never at rest", "or another keeps being stopped"
				}
				if trouble != "" {
					troubled = time.Now()
				}
				if trouble != "" && time.Since(began) > servicePatience {
					s.fail(check, "%s %s; its status says %q", a.name, trouble, complaint)
				}
			})
		}
	}
	for n, a := range s.apps {
		if s.legible(a) {
			s.locked(func() { a.settled(sights[n]) })
		}
	}
	if len(s.files.slips) == 0 {
		clear(s.files.moved)
	}
	s.locked(func() { s.settledOnce = true })
}

// legible reports whether the agent can know all that the user means of an app.
func (s *serviceSim) legible(a *app) bool {
	refused := s.flawInFiles() && slices.ContainsFunc(s.agent.Manifests(), func(m agent.Manifest) bool { return len(m.Errors) > 0 })
	return a.posted || (len(s.files.slips) == 0 && !refused)
}

// flawInFiles reports whether the agent may refuse a file that has no slip, as for two replicas on one host port.
func (s *serviceSim) flawInFiles() bool {
	return slices.ContainsFunc(s.apps, func(a *app) bool { return !a.posted && !a.spec.flawless() })
}

func (s *serviceSim) answers(id container.ID, env []container.EnvVar) (answers bool) {
	s.locked(func() { answers = !s.hung[id] && variableOf(env, "FLAW") == "" })
	return answers
}

func (s *serviceSim) probe(ctx context.Context, id container.ID, command []string) ([]byte, error) {
	status, err := s.machine.ContainerStatus(ctx, id)
	passes := s.answers(id, nil)
	if command[0] == "ready" {
		passes = s.answers(id, s.machine.Config(id).Env) && time.Since(status.StartedAt) >= warmUp
	}
	if err == nil && !passes {
		err = &container.ExitError{Code: 1}
	}
	return nil, err
}

// hang makes a program stop answering, which only its liveness probe mends.
func (s *serviceSim) hang(random *rand.Rand, a *app) {
	if pods := s.look(a).pods; a.probed && len(pods) > 0 {
		pod := pick(random, pods...)
		s.note("fault: program hangs", pod.name)
		s.locked(func() {
			a.owed.disturb()
			s.hung[pod.main.ID] = true
		})
	}
}

// killSandbox hits one of an app's pods.
func (s *serviceSim) killSandbox(random *rand.Rand, a *app) {
	sandboxes := slices.DeleteFunc(s.machine.Instances(), func(i fake.Instance) bool {
		return !i.IsSandbox || i.State != container.StateRunning || s.appOf(i.Pod) != a
	})
	if len(sandboxes) > 0 {
		slices.SortFunc(sandboxes, func(x, y fake.Instance) int { return strings.Compare(x.Pod.Name, y.Pod.Name) })
		victim := pick(random, sandboxes...)
		s.note("fault: sandbox dies", victim.Pod.Name)
		s.machine.Exit(victim.ID, 137)
	}
}
