package agent_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"podagent/agent/container"
	"podagent/agent/container/fake"
)

func (s *simRig) disturbContainer(random *rand.Rand) {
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

func (s *simRig) remove(all []fake.Instance, doomed func(fake.Instance) bool) {
	all = slices.DeleteFunc(slices.Clone(all), func(i fake.Instance) bool { return !doomed(i) })
	s.locked(func() {
		for _, i := range all {
			s.model.removedFromOutside(i)
		}
	})
	for _, i := range slices.Backward(all) {
		s.must(errors.Join(s.machine.RemoveContainer(context.Background(), i.ID), s.machine.RemovePod(context.Background(), i.ID)))
	}
}

func (s *simRig) crashAgent() {
	if s.agent != nil {
		s.note("fault: crash of the agent between calls", "")
		s.locked(s.kill)
		s.pass(0)
	}
}

func (s *simRig) reboot() {
	s.note("fault: reboot", "")
	s.locked(s.kill)
	s.pass(0)
	s.background.Wait()
	for _, i := range s.machine.Instances() {
		s.machine.Exit(i.ID, 255)
	}
	s.machine.Net.Reboot()
}

func (s *simRig) changeWeather(random *rand.Rand) {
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

func (s *simRig) clearWeather() {
	s.locked(func() { s.weather.down, s.weather.faultRate, s.weather.callsToLive = false, 0, 0 })
	s.machine.DropEvents(false)
}
