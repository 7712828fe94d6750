package agent_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"podagent/agent"
)

func (s *serviceSim) declare(a *app, next appSpec, what string) {
	if s.write(a, next, what); !a.posted {
		s.rescan()
	}
}

// write puts an app's next spec where the app lives. Saving a file mends it.
func (s *serviceSim) write(a *app, next appSpec, what string) {
	if a.posted {
		s.startAgent()
	}
	s.say("%s: %s", a.name, what)
	before, texts := a.spec, map[appPart]string{}
	for _, part := range appParts {
		texts[part] = a.yaml(part)
	}
	if before.template != next.template && before.template.flaw == sound {
		a.former = before.template
	}
	s.locked(func() { a.declare(next) })
	var changed, dropped string
	for _, part := range appParts {
		switch text := a.yaml(part); {
		case text == texts[part]:
		case !a.posted:
			delete(s.files.slips, s.files.home[appObject{a, part}])
		case text == "":
			dropped += texts[part]
		default:
			changed += text
		}
	}
	if !a.posted {
		return
	}
	for mode, body := range map[agent.PostMode]string{agent.Merge: changed, agent.Delete: dropped} {
		if body == "" {
			continue
		}
		_, err := s.agent.Post(context.Background(), agent.Post{Mode: mode, Body: []byte(body)})
		if _, invalid := errors.AsType[*agent.InvalidError](err); invalid && !next.flawless() {
			s.say("  which is refused")
			s.locked(func() { a.declare(before) })
		} else {
			s.must(err)
		}
	}
	s.pass(0)
}

// revised returns an app's template without its flaw.
func (a *app) revised() appTemplate {
	a.revisions++
	if a.spec.template.flaw != sound {
		return a.former
	}
	return a.spec.template
}

func (s *serviceSim) goodEdit(random *rand.Rand, a *app) {
	next := a.spec
	next.template, next.configFlaw = a.revised(), sound
	switch t, roll := &next.template, random.IntN(10); {
	case roll == 0:
		*t = a.former
	case roll == 1:
		t.side = pick(random, 0, a.revisions)
	case roll == 2 && t.ports[0] != 0 && !a.steady:
		t.ports[0] ^= 1
	case roll < 5:
		next.config++
	default:
		t.main = a.revisions
	}
	s.declare(a, next, fmt.Sprintf("edit to %v config=%d", next.template, next.config))
}

// badEdit returns the move that makes an edit with that flaw.
func badEdit(f flaw) func(*serviceSim, *rand.Rand, *app) {
	return func(s *serviceSim, random *rand.Rand, a *app) {
		next := a.spec
		if f == hugeVariable || (f == missingConfig && random.IntN(2) == 0) {
			next.configFlaw = f
			s.declare(a, next, "edit of its ConfigMap: "+string(f))
			return
		}
		t := a.revised()
		switch t.flaw = f; f {
		case takenPort:
			port := s.portOfAnother(random, a)
			if a.holder != "" {
				port = pick(random, port, a.awaitedPort())
			}
			t.ports[map[bool]int{true: 1, false: random.IntN(2)}[a.steady]] = port
		case refusedSide:
			t.side = a.revisions
		}
		// A workload's pod that lacks its second container must not pass for an older one.
		elsewhere := slices.Contains([]flaw{takenPort, misspeltSysctl, refusedSandbox, refusedInit}, f) || (f == refusedSide && a.kind == barePod)
		if !elsewhere || random.IntN(2) == 0 {
			t.main = a.revisions
		}
		next.template = t
		s.declare(a, next, "edit to "+t.String())
	}
}

func (s *serviceSim) portOfAnother(random *rand.Rand, a *app) int {
	ports := []int{neighbourPort}
	for _, other := range s.apps {
		if other != a && other.steady {
			ports = append(ports, other.owed.heldPorts...)
		}
	}
	return pick(random, ports...)
}

// freePort lets an edit that waits for awaitedPort run after all.
func (s *serviceSim) freePort(_ *rand.Rand, a *app) {
	if a.holder == "" {
		return
	}
	s.say("%s: the holder of port %d lets go", a.name, a.awaitedPort())
	mend := func(spec *appSpec) {
		if t := &spec.template; slices.Contains(t.ports[:], a.awaitedPort()) {
			t.flaw = sound
			a.owed.disturb()
		}
	}
	s.locked(func() {
		mend(&a.spec)
		for i := range a.owed.specs {
			mend(&a.owed.specs[i])
		}
	})
	s.otherAgent.Exit(a.holder, 0)
	a.holder = ""
}

func (s *serviceSim) goodThenBad(random *rand.Rand, a *app) {
	edit, bad := (*serviceSim).goodEdit, badEdit(pick(random, missingImage, missingConfig, takenPort))
	switch roll := random.IntN(4); {
	case roll == 0 && a.spec.nodePort != 0 && !a.steady:
		edit, bad = (*serviceSim).moveNodePort, (*serviceSim).takeNodePort
	case roll == 1 && a.spec.template.ports[0] != 0 && !a.steady:
		next := a.spec
		next.template = a.revised()
		next.template.ports[0] ^= 1
		edit = func(s *serviceSim, _ *rand.Rand, a *app) { s.declare(a, next, "edit to "+next.template.String()) }
	}
	edit(s, random, a)
	s.pass(upTo(random, pick(random, 50*time.Millisecond, time.Second, 3*time.Second)))
	bad(s, random, a)
}

func (s *serviceSim) moveNodePort(random *rand.Rand, a *app) {
	if next := a.spec; a.hasService && !a.steady {
		next.nodePort, next.serviceFlaw = a.firstPort+2+random.IntN(2), sound
		s.declare(a, next, fmt.Sprintf("edit of its Service to node port %d", next.nodePort))
	}
}

func (s *serviceSim) takeNodePort(random *rand.Rand, a *app) {
	if next := a.spec; a.hasService && !a.steady {
		next.nodePort, next.serviceFlaw = s.portOfAnother(random, a), takenPort
		s.declare(a, next, fmt.Sprintf("edit of its Service to the taken node port %d", next.nodePort))
	}
}

// relabel changes the pods' labels and the Service's selector in one step: a post, a write of one file, or of two
// with a typo in that of the pods. The Service's is never the broken one, since the pods would be relabelled as asked.
func (s *serviceSim) relabel(random *rand.Rand, a *app) {
	s.startAgent()
	f, pods, service := s.files, appObject{a, podsPart}, appObject{a, servicePart}
	if (f.moved[service] || f.home[service] != f.home[pods]) && s.flawInFiles() {
		// The file that holds the Service may be refused for it.
		return
	}
	next := a.spec
	next.label++
	if f.moved[service] {
		clear(f.slips)
	}
	if f.home[service] != f.home[pods] && random.IntN(2) == 0 && !f.moved[service] {
		s.write(a, next, "new labels and selector, in two files")
		s.mistype(random, f.home[pods], "syntax error")
		s.rescan()
		return
	}
	if f.home[service] != f.home[pods] {
		delete(f.slips, f.home[service])
		f.home[service], f.moved[service] = f.home[pods], true
	}
	s.declare(a, next, "new labels and selector")
	// Its old file could take it back until one agent has lived through the delay.
	for taken := !f.moved[service]; !taken; {
		s.startAgent()
		witness := s.agent
		s.pass(simRemovalDelay)
		taken = witness != nil && s.agent == witness
	}
}

func (s *serviceSim) scale(random *rand.Rand, a *app) {
	if next := a.spec; a.scales() {
		next.replicas = 1 + random.IntN(3)
		s.declare(a, next, fmt.Sprintf("scale to %d", next.replicas))
	}
}

// removeOrReturn is the one move for an app that is removed.
func (s *serviceSim) removeOrReturn(_ *rand.Rand, a *app) {
	if next := a.spec; !a.steady {
		next.removed = !next.removed
		s.declare(a, next, map[bool]string{true: "removed", false: "declared again"}[next.removed])
	}
}

// replacePod restarts a bare pod, or deletes one of a workload's.
func (s *serviceSim) replacePod(random *rand.Rand, a *app) {
	s.startAgent()
	if s.agent == nil {
		return
	}
	pods := slices.DeleteFunc(s.agent.Pods(), func(pod *agent.Pod) bool { return s.appOf(pod.PodIdentity) != a })
	if len(pods) == 0 {
		return
	}
	name := pick(random, pods...).Name
	s.locked(a.owed.disturb)
	var err error
	if a.kind == barePod {
		s.say("%s: restart", name)
		_, err = s.agent.RestartPod(context.Background(), appNamespace, name, false)
	} else {
		s.say("%s: delete", name)
		_, err = s.agent.DeletePod(context.Background(), appNamespace, name)
	}
	// It may be on its way out.
	if !errors.Is(err, agent.ErrNotFound) {
		s.must(err)
	}
}
