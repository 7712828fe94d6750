package agent_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
)

// dice gives a step numbers of its own, so that what it finds on the machine cannot shift later steps.
func (s *simulation) dice() *rand.Rand { return rand.New(rand.NewPCG(s.random.Uint64(), 0)) }

func (s *simulation) step() {
	random := s.dice()
	if s.random.IntN(2) == 0 {
		s.startAgent()
	}
	switch roll := random.IntN(100); {
	case roll < 42:
		s.edit(random)
	case roll < 49:
		s.disturbFiles(random)
	case roll < 52:
		s.restartPod(pick(random, simNames[:3]...))
	case roll < 74:
		s.disturbContainer(random)
	case roll < 76:
		s.reboot()
	case roll < 79:
		s.crashAgent()
	case roll < 87:
		s.locked(func() { s.weather.callsToLive = 1 + random.IntN(5) })
	default:
		s.changeWeather(random)
	}
	limit := pick(random, time.Millisecond, 100*time.Millisecond, time.Second, 4*time.Second, 4*time.Second, 15*time.Second)
	s.pass(1 + time.Duration(random.Int64N(int64(limit))))
}

func (s *simulation) edit(random *rand.Rand) {
	name := pick(random, simNames...)
	next, kind := s.user.revise(random, name)
	if s.user.written[name] != nil && random.IntN(6) == 0 {
		next, kind = nil, "delete"
	}
	s.write(name, next, kind)
}

// write declares an object, or deletes it if next is nil.
func (s *simulation) write(name string, next *simObject, kind string) {
	u, file := s.user, s.user.home[name]
	if file == "" {
		s.startAgent()
	}
	s.note("edit: "+kind, fmt.Sprintf("%s in %q: %v", name, file, next))
	if u.written[name] != nil {
		u.former[name] = u.written[name]
	}
	if u.written[name] = next; next != nil {
		u.drafts[name] = next
	}
	if file != "" {
		s.counts.add("edits through files")
		u.save(file)
		s.rescan()
		return
	}
	s.counts.add("edits through posts")
	post := agent.Post{Body: []byte(u.drafts[name].yaml())}
	if next == nil {
		post.Mode = agent.Delete
	}
	s.locked(func() { s.oracle.declare(map[string]*simObject{name: next}) })
	_, err := s.agent.Post(context.Background(), post)
	s.must(err)
	s.pass(0)
}

func (s *simulation) restartPod(name string) {
	s.startAgent()
	declared := false
	s.locked(func() { declared = s.oracle.restart(name) })
	if declared {
		s.note("edit: restart", name)
		_, err := s.agent.RestartPod(context.Background(), "default", name, false)
		s.must(err)
	}
}

// showDirectory tells the source and the oracle what the agent is about to read.
func (s *simulation) showDirectory() {
	u := s.user
	legible := map[string]*simObject{}
	for name, file := range u.home {
		if file != "" && !u.unreadable && !u.spoiled[file] {
			legible[name] = u.written[name]
		}
	}
	s.locked(func() { s.oracle.read(legible) })
	s.dir.snapshots <- u.snapshot()
}

func (s *simulation) rescan() {
	if s.agent != nil {
		s.showDirectory()
		s.pass(0)
	}
}

func (s *simulation) disturbFiles(random *rand.Rand) {
	switch file := pick(random, "a.yaml", "b.yaml"); {
	case s.user.unreadable:
		s.user.unreadable = false
		s.note("repair: directory", "")
	case random.IntN(3) == 0:
		s.user.unreadable = true
		s.note("fault: unreadable directory", "")
	default:
		s.note("fault: "+s.user.spoil(random, file), file)
	}
	s.rescan()
}

func (s *simulation) disturbContainer(random *rand.Rand) {
	action, all := random.IntN(10), s.machine.Instances()
	victims := slices.DeleteFunc(slices.Clone(all), func(i fake.Instance) bool {
		return action < 8 && (i.State != container.StateRunning || i.IsSandbox != (action == 7))
	})
	if len(victims) == 0 {
		return
	}
	slices.SortStableFunc(victims, func(a, b fake.Instance) int { return strings.Compare(a.Pod.Name+a.Name, b.Pod.Name+b.Name) })
	victim := pick(random, victims...)
	switch {
	case action < 7:
		s.note("fault: container exits", simLabel(victim))
		s.machine.Exit(victim.ID, pick[int32](random, 0, 1, 137))
	case action == 7:
		s.note("fault: sandbox dies", simLabel(victim))
		s.machine.Exit(victim.ID, 137)
	case action == 8:
		s.note("fault: outside removal", simLabel(victim))
		s.remove(all, func(i fake.Instance) bool { return i.ID == victim.ID || i.Sandbox == victim.ID })
	default:
		s.note("fault: outside prune", "")
		s.remove(all, func(i fake.Instance) bool {
			inUse := slices.ContainsFunc(all, func(other fake.Instance) bool { return other.Sandbox == i.ID && other.State == container.StateRunning })
			return i.State != container.StateRunning && !inUse
		})
	}
}

func (s *simulation) remove(all []fake.Instance, doomed func(fake.Instance) bool) {
	all = slices.DeleteFunc(slices.Clone(all), func(i fake.Instance) bool { return !doomed(i) })
	s.locked(func() {
		for _, i := range all {
			s.oracle.removedFromOutside(i.ID)
		}
	})
	for _, i := range slices.Backward(all) {
		s.must(errors.Join(s.machine.RemoveContainer(context.Background(), i.ID), s.machine.RemovePod(context.Background(), i.ID)))
	}
}

func (s *simulation) crashAgent() {
	if s.agent != nil {
		s.note("fault: crash of the agent between calls", "")
		s.locked(s.kill)
		s.pass(0)
	}
}

func (s *simulation) reboot() {
	s.note("fault: reboot", "")
	s.locked(s.kill)
	s.pass(0)
	s.background.Wait()
	for _, i := range s.machine.Instances() {
		s.machine.Exit(i.ID, 255)
	}
}

func (s *simulation) changeWeather(random *rand.Rand) {
	switch roll := random.IntN(10); {
	case s.weather.down:
		s.note("repair: runtime", "")
		s.locked(func() { s.weather.down = false })
	case roll == 0:
		s.note("fault: runtime outage", "")
		s.locked(func() { s.weather.down = true })
		s.machine.BreakEventStreams()
	case roll == 1:
		s.note("fault: broken event stream", "")
		s.machine.BreakEventStreams()
	case roll < 4:
		s.note("fault: events are lost", "")
		s.machine.DropEvents(true)
	default:
		rate := pick(random, 0.05, 0.15, 0.3)
		s.note("fault: spell of bad calls", fmt.Sprint(rate))
		s.locked(func() { s.weather.faultRate = rate })
	}
}

// heal ends the faults, and supplies what pods lack. Spoiled files may stay so.
func (s *simulation) heal() {
	s.locked(func() {
		s.weather.down, s.weather.faultRate, s.weather.callsToLive = false, 0, 0
		s.oracle.images[s.user.lateImage] = true
		s.oracle.log("the faults end, and %s is published", s.user.lateImage)
	})
	s.machine.DropEvents(false)
	s.machine.PublishImage(s.user.lateImage)
	s.pass(simTimeout)
	s.user.unreadable = false
	s.startAgent()
	s.write(simConfig, s.user.drafts[simConfig], "config")
	s.rescan()
	s.background.Wait()
	s.pass(0)
}

// finishWork lets init containers and the Job's pods succeed.
func (s *simulation) finishWork() {
	for _, i := range s.machine.Instances() {
		if i.Name == "init" || (simOwner(i.Pod.Name) == simJob && !i.IsSandbox) {
			s.machine.Exit(i.ID, 0)
		}
	}
}
