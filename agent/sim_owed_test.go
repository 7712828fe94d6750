package agent_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
)

// appDebt is what the agent owes an app. It follows from what the user did and
// what was seen on the machine, and from none of the agent's logic.
type appDebt struct {
	// service is set from when the app serves until it is removed, or replaced by a program that starts and fails.
	service bool
	// specs holds what may be serving: what did when the machine last settled, and all that was declared since.
	specs []appSpec
	// standing holds the containers that served then, until something gives a cause to stop them.
	standing []container.ID
	// unbroken is set while nothing excuses a moment in which its Service leads nowhere.
	unbroken bool
	// ran holds the revisions of its program that have started.
	ran []string
	// heldPorts are the host ports that it first served on.
	heldPorts []int
}

func (d *appDebt) disturb() { d.standing, d.unbroken = nil, false }

// declare takes in an edit, and what it excuses.
func (a *app) declare(next appSpec) {
	d, before := &a.owed, a.spec
	a.spec, d.specs = next, append(d.specs, next)
	// New labels replace no bare pod, but like any edit they give one that went back another try.
	relabelled := next.label != before.label && (a.kind != barePod || next.template.flaw != sound)
	edited := relabelled || next.template != before.template || next.config != before.config || next.configFlaw != before.configFlaw
	// The agent may not know yet what happened to a ConfigMap in another file.
	badConfig := next.configFlaw != sound && (a.posted || next.configFlaw != before.configFlaw)
	doomed := badConfig || next.template.flaw.foreseeable() || (a.kind == rolling && next.template.flaw != sound)
	switch {
	case next.removed:
		d.service = false
		d.disturb()
	case next.replicas < before.replicas, edited && !doomed:
		d.standing, d.unbroken = nil, d.unbroken && a.kind == rolling
	}
	if next.nodePort != before.nodePort && next.serviceFlaw == sound {
		d.unbroken = false
	}
}

func (s *serviceSim) appOf(pod container.PodIdentity) *app {
	name := simOwner(pod.Name)
	if at := slices.IndexFunc(s.apps, func(a *app) bool { return a.name == name }); at >= 0 && pod.Namespace == appNamespace {
		return s.apps[at]
	}
	return nil
}

func variableOf(env []container.EnvVar, name string) string {
	if at := slices.IndexFunc(env, func(v container.EnvVar) bool { return v.Name == name }); at >= 0 {
		return env[at].Value
	}
	return ""
}

// migrates reports whether a container is new code on the app's claim, in a version that cannot start whole. There is no way back from that.
func (a *app) migrates(i fake.Instance) bool {
	revision := variableOf(i.Env, "REVISION")
	return a.hasClaim && i.Name == "main" && !slices.Contains(a.owed.ran, revision) && slices.ContainsFunc(a.owed.specs, func(spec appSpec) bool {
		return spec.template.flaw == refusedSide && fmt.Sprint(spec.template.main) == revision
	})
}

// observe checks each start and exit as it happens.
func (s *serviceSim) observe(i fake.Instance) {
	a, failing := s.appOf(i.Pod), variableOf(i.Env, "FLAW") != ""
	if a == nil {
		return
	}
	label := fmt.Sprintf("%s/%s%s", i.Pod.Name, i.Name, variableOf(i.Env, "REVISION"))
	switch {
	case i.State == container.StateRunning && (failing && a.kind != rolling || a.migrates(i)):
		a.owed.service = false
	case i.Killed && slices.Contains(a.owed.standing, i.ID):
		s.log("    %s is stopped", label)
		s.fail("stopped for nothing", "%s served, and neither a fault nor an edit that can start touched it", label)
	case i.State == container.StateExited && !i.Killed && !failing && i.Name != "init" && !i.StartedAt.IsZero():
		a.owed.disturb()
	}
	switch {
	case i.Crashes > 2, i.Name == "init" && !i.StartedAt.IsZero(), !s.settledOnce:
	case i.State == container.StateRunning:
		s.log("    %s starts", label)
	case i.StartedAt.IsZero():
		s.log("    %s cannot start", label)
	case i.Killed:
		s.log("    %s is stopped", label)
	}
	if i.State == container.StateRunning && i.Name == "main" {
		a.owed.ran = append(a.owed.ran, variableOf(i.Env, "REVISION"))
	}
	if i.Killed && !failing && i.Name == "main" {
		s.lastStop = time.Now()
	}
	s.checkRoutesSoon()
}

func (s *serviceSim) removedFromOutside(i fake.Instance) {
	if a := s.appOf(i.Pod); a != nil && i.State == container.StateRunning {
		a.owed.disturb()
	}
}

// servingPod is a pod whose program answers.
type servingPod struct {
	name, endpoint string
	ports          []int
	main, side     fake.Instance
}

// is reports whether it is, whole, what a spec declares, apart from the config.
func (p servingPod) is(spec appSpec) bool {
	t := spec.template
	side := map[bool]string{true: fmt.Sprint(t.side)}[t.side != 0]
	ports := slices.DeleteFunc(t.ports[:], func(port int) bool { return port == 0 })
	slices.Sort(ports)
	return t.flaw == sound && variableOf(p.main.Env, "REVISION") == fmt.Sprint(t.main) && variableOf(p.side.Env, "REVISION") == side && slices.Equal(p.ports, ports)
}

func (p servingPod) reads(spec appSpec) bool {
	return variableOf(p.main.Env, "CONFIG") == fmt.Sprintf("v%d", spec.config)
}

func (p servingPod) String() string {
	return fmt.Sprintf("%s (main=%s side=%s ports=%v config=%s)", p.name, variableOf(p.main.Env, "REVISION"), variableOf(p.side.Env, "REVISION"), p.ports, variableOf(p.main.Env, "CONFIG"))
}

// appSight is what a client would find of an app.
type appSight struct {
	pods []servingPod
	// routed is set if its Service has rules. Those may have a nodePort.
	routed    bool
	nodePort  int
	endpoints []string
	running   int
}

func (s *serviceSim) look(a *app) (sight appSight) {
	all := slices.DeleteFunc(s.machine.Instances(), func(i fake.Instance) bool { return i.State != container.StateRunning || s.appOf(i.Pod) != a })
	net := s.machine.Net
	sight.running, sight.endpoints = len(all), net.Behind(appNamespace, a.name)
	for _, route := range net.Rules().Routes {
		if strings.HasPrefix(route.Group, appNamespace+"/"+a.name+"/") {
			if sight.routed = true; !route.Address.IsValid() {
				sight.nodePort = int(route.Port)
			}
		}
	}
	for _, sandbox := range all {
		pod := servingPod{name: sandbox.Pod.Name}
		for _, i := range all {
			switch {
			case i.Sandbox != sandbox.ID:
			case i.Name == "main":
				pod.main = i
			case i.Name == "side":
				pod.side = i
			}
		}
		if _, connected := net.Link(sandbox.ID); !connected || pod.main.ID == "" || !s.answers(pod.main.ID, pod.main.Env) {
			continue
		}
		pod.ports, pod.endpoint = s.hostPorts(sandbox), sandbox.IP+":80"
		sight.pods = append(sight.pods, pod)
	}
	return sight
}

func (sight appSight) reaches(endpoint string) bool {
	return slices.ContainsFunc(sight.pods, func(pod servingPod) bool { return pod.endpoint == endpoint })
}

// checkRoutesSoon sees that no Service has a gap that nothing excuses. Its callers may not use the machine.
func (s *serviceSim) checkRoutesSoon() {
	if s.checkingRoutes.Swap(true) {
		return
	}
	s.background.Go(func() {
		time.Sleep(time.Millisecond)
		s.checkingRoutes.Store(false)
		for _, a := range s.apps {
			sight := s.look(a)
			s.locked(func() {
				if a.owed.unbroken && !slices.ContainsFunc(sight.endpoints, sight.reaches) {
					s.fail("gap in a Service", "%s leads to %v, and %v serve", a.name, sight.endpoints, sight.pods)
				}
			})
		}
	})
}

// shortfall says what an app lacks of what it is owed; empty if nothing. Unless
// all that the user wrote of it is legible, the agent cannot be held to the latest.
func (a *app) shortfall(sight appSight, legible bool) string {
	d := a.owed
	if a.spec.removed && legible && (sight.running > 0 || sight.routed) {
		return "is removed and still runs"
	}
	pods, service := d.specs, d.specs
	latest := legible && !a.spec.removed && a.spec.runs()
	if latest {
		pods = []appSpec{a.spec}
	} else if !d.service {
		return ""
	}
	replicas := slices.MinFunc(pods, func(x, y appSpec) int { return x.replicas - y.replicas }).replicas
	whole := slices.DeleteFunc(slices.Clone(sight.pods), func(pod servingPod) bool {
		return !slices.ContainsFunc(pods, pod.is) || !slices.ContainsFunc(pods, pod.reads)
	})
	if len(whole) < replicas || (latest && len(sight.pods) > replicas) {
		return fmt.Sprintf("is owed %d pods, the latest being %v config=v%d, and %v serve", replicas, a.spec.template, a.spec.config, sight.pods)
	}
	if legible && a.spec.serviceFlaw == sound {
		service = []appSpec{a.spec}
	} else if !d.service {
		return ""
	}
	switch {
	case !a.hasService:
	case !sight.routed:
		return "has no rules for its Service"
	case !slices.ContainsFunc(service, func(spec appSpec) bool { return spec.serviceFlaw == sound && spec.nodePort == sight.nodePort }):
		return fmt.Sprintf("has the node port %d", sight.nodePort)
	case len(sight.endpoints) == 0, latest && len(sight.endpoints) != replicas, slices.ContainsFunc(sight.endpoints, func(to string) bool { return !sight.reaches(to) }):
		return fmt.Sprintf("has a Service that leads to %v, and %v serve", sight.endpoints, sight.pods)
	}
	return ""
}

// settled takes what now serves as what must go on.
func (a *app) settled(sight appSight) {
	d := &a.owed
	if d.service = d.service || (a.spec.flawless() && !a.spec.removed); !d.service {
		return
	}
	if a.spec.flawless() {
		d.specs = []appSpec{a.spec}
	}
	d.standing, d.unbroken = nil, a.hasService
	for _, pod := range sight.pods {
		if slices.ContainsFunc(d.specs, pod.is) {
			d.standing = append(d.standing, pod.main.ID, pod.side.ID)
		}
	}
	if d.heldPorts == nil {
		d.heldPorts = slices.DeleteFunc([]int{a.spec.template.ports[0], a.spec.nodePort}, func(port int) bool { return port == 0 })
	}
}

// complaint returns what the agent's status says is wrong with an app's pods; empty if it looks green.
func (s *serviceSim) complaint(a *app) string {
	if pod, ok := s.agent.FindPod(appNamespace, a.name); ok {
		for _, condition := range pod.Object.Status.Conditions {
			if pod.Object.Status.Reason == "" && condition.Status == corev1.ConditionFalse {
				return string(condition.Type) + ": " + condition.Message
			}
		}
		return strings.TrimSuffix(pod.Object.Status.Reason+": "+pod.Object.Status.Message, ": ")
	}
	all := s.agent.Workloads()
	if at := slices.IndexFunc(all, func(w agent.Workload) bool { return w.Name == a.name && w.Namespace == appNamespace }); at >= 0 {
		return strings.TrimSuffix(all[at].Reason+": "+all[at].Message, ": ")
	}
	return "it is not listed"
}
