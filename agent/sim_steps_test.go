package agent_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"podagent/agent"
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
	s.pass(upTo(random, limit))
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
	s.locked(func() { s.oracle.read(u) })
	s.dir.snapshots <- u.snapshot()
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

// heal ends the faults, and supplies what pods lack. Spoiled files may stay so.
func (s *simulation) heal() {
	s.clearWeather()
	s.locked(func() {
		s.oracle.images[s.user.lateImage] = true
		s.oracle.log("the faults end, and %s is published", s.user.lateImage)
	})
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
