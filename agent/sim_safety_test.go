package agent_test

import (
	"slices"
	"time"

	"podagent/agent/container"
	"podagent/agent/container/fake"
)

// simRun is a container that has been started.
type simRun struct {
	fake.Instance
	pod          *simPod
	spec, config string
	// crashes counts the short runs of this spec that end with this one.
	crashes int
	// excused is set if there was a cause to stop it when it ended.
	excused bool
	// orphaned is set if its sandbox was dead by then.
	orphaned               bool
	reported, exitReported bool
	// removed is set once somebody else deleted it.
	removed bool
}

func (r *simRun) live() bool { return r.State == container.StateRunning }

// succeeded reports whether its work is done.
func (r *simRun) succeeded() bool { return !r.live() && !r.Killed && r.ExitCode == 0 }

// lost reports whether its end was erased before the agent had seen it, so that nobody can know it.
func (r *simRun) lost() bool { return r.removed && !r.exitReported }

// is reports whether it runs what a version declares.
func (r *simRun) is(v simVersion, withConfig bool) bool {
	c, declared := v.container(r.Name)
	return declared && c.String() == r.spec && (!withConfig || !c.readsConfig || r.config == v.config)
}

func (o *oracle) removedFromOutside(id container.ID) {
	if run := o.runs[id]; run != nil {
		run.removed = true
	}
}

// observe checks each start and exit as it happens.
func (o *oracle) observe(i fake.Instance) {
	o.expire()
	if i.State == container.StateRunning {
		o.log("    %s starts in %.4s %v%v", simLabel(i), i.Sandbox, i.Env[:min(len(i.Env), 2)], i.Ports)
	} else {
		o.log("    %s exits with %d, killed=%t", simLabel(i), i.ExitCode, i.Killed)
	}
	if i.IsSandbox {
		o.sandboxes[i.ID] = i
		return
	}
	run := o.runs[i.ID]
	if run == nil {
		run = o.started(i)
	}
	if run.Instance = i; !run.live() {
		o.ended(run)
	}
}

func (o *oracle) started(i fake.Instance) *simRun {
	run := &simRun{Instance: i, pod: o.pod(i.Pod)}
	for _, variable := range i.Env {
		switch variable.Name {
		case "SPEC":
			run.spec = variable.Value
		case "CONFIG":
			run.config = variable.Value
		}
	}
	if run.live() {
		o.counts.add("checked: starts")
		o.checkAlone(run)
		o.checkJobUnfinished(run)
	}
	if last := run.pod.last[i.Name]; last != nil && run.live() && last.spec == run.spec && !o.restarted(last) {
		o.checkUnfinished(last, run)
		o.checkBackoff(last, run)
	}
	o.runs[i.ID], run.pod.last[i.Name] = run, run
	return run
}

func (o *oracle) ended(run *simRun) {
	run.orphaned, run.excused = o.sandboxes[run.Sandbox].State != container.StateRunning, o.unwanted(run)
	if run.Killed && !run.removed {
		o.counts.add("checked: stops")
		if !run.orphaned && !run.excused {
			o.fail("stop without a cause", "%s", simLabel(run.Instance))
		}
	}
	if run.FinishedAt.Sub(run.StartedAt) >= simStableRun {
		run.crashes = 0
	}
	run.crashes++
}

func (o *oracle) checkAlone(run *simRun) {
	for _, other := range o.runs {
		if other.live() && other.Pod.Name == run.Pod.Name && other.Name == run.Name {
			o.fail("two live instances", "%s and %s", simLabel(other.Instance), simLabel(run.Instance))
		}
	}
}

// simStale is how old the declaration can be that a container was created from:
// the agent may have waited that long for the runtime.
const simStale = 3 * simTimeout

func (o *oracle) restarted(run *simRun) bool {
	return slices.ContainsFunc(run.pod.restartedAt, func(at time.Time) bool { return at.After(run.CreatedAt.Add(-simStale)) })
}

// edited reports whether, in a run's time, a version that could take force declared something else.
func (o *oracle) edited(run *simRun, differs func(simVersion) bool) bool {
	return slices.ContainsFunc(o.since(run.pod, run.CreatedAt.Add(-simTimeout)), func(v simVersion) bool {
		// A pod that is not known to have run has nothing to keep.
		fresh := run.pod.ranAt.IsZero() || !v.from.After(run.pod.ranAt)
		return v.simObject != nil && (o.runnable(v) || fresh) && differs(v)
	})
}

// unwanted reports whether the user has given a cause to stop a run.
func (o *oracle) unwanted(run *simRun) bool {
	owner := simOwner(run.pod.name)
	switch {
	case o.retired(run.pod), o.restarted(run):
		return true
	case owner == simJob:
		return slices.ContainsFunc(o.versions[owner], func(v simVersion) bool { return v.simObject != nil && !run.is(v, false) })
	case owner == simDeployment:
		return slices.ContainsFunc(o.versions[owner], func(v simVersion) bool {
			return v.simObject != nil && (v.count != o.declared[owner].count || (o.runnable(v) && !run.is(v, true)))
		})
	case run.Name == "init" && o.mainsEnded(run.pod):
		return true
	}
	// Only the engine's network needs a new sandbox for another port.
	sandbox := o.sandboxes[run.Sandbox]
	return o.edited(run, func(v simVersion) bool {
		return !run.is(v, true) || sandbox.Network == "" && !o.hasPort(sandbox, v.port())
	})
}

// hasPort reports whether just that host port leads to a sandbox. Zero is none.
func (o *oracle) hasPort(sandbox fake.Instance, port int) bool {
	ports := o.hostPorts(sandbox)
	return port == 0 && len(ports) == 0 || slices.Equal(ports, []int{port})
}

// mainsEnded reports whether an init container may have nothing left to prepare.
func (o *oracle) mainsEnded(pod *simPod) bool {
	a, b := pod.last["a"], pod.last["b"]
	return o.declared[pod.name].policy != "Always" && a != nil && !a.live() && (b == nil || !b.live())
}

func (o *oracle) checkUnfinished(last, next *simRun) {
	if o.retired(last.pod) || last.excused || (last.lost() && o.unwanted(last)) {
		return
	}
	policy := o.declared[simOwner(last.pod.name)].policy
	done := last.succeeded() && !last.orphaned && !last.lost()
	switch {
	case last.Name == "init" && last.Sandbox != next.Sandbox && (last.ExitCode == 0 || last.lost()):
		return
	case policy == "Never":
		done = last.reported || !last.removed
	case policy == "Always":
		done = done && last.Name == "init"
	}
	// Config alone does not revive a main container that has succeeded.
	withConfig := last.Name == "init" || !last.succeeded() || last.orphaned || last.lost()
	if done && (!withConfig || last.config == next.config) && !o.edited(last, func(v simVersion) bool { return !last.is(v, withConfig) }) {
		o.fail("finished work ran again", "%s after %s", simLabel(next.Instance), simLabel(last.Instance))
	}
}

func (o *oracle) checkJobUnfinished(run *simRun) {
	if simOwner(run.pod.name) != simJob || o.retired(run.pod) {
		return
	}
	done := 0
	for _, other := range o.runs {
		if simOwner(other.pod.name) == simJob && other.pod.life == run.pod.life && other.spec == run.spec && other.succeeded() && !other.lost() && !other.orphaned && !other.excused {
			done++
		}
	}
	if done >= o.declared[simJob].count {
		o.fail("finished work ran again", "%s after %d completions", simLabel(run.Instance), done)
	}
}

func (o *oracle) checkBackoff(last, next *simRun) {
	// A cause may have come since: a dropped container is forgotten with its crashes.
	if last.live() || last.excused || o.unwanted(last) || last.lost() || last.config != next.config || (last.Name == "init" && last.ExitCode == 0) {
		return
	}
	if next.crashes = last.crashes; last.crashes < 2 {
		return
	}
	o.counts.add("checked: back-offs")
	owed := min(simFirstBackoff<<min(last.crashes-2, 10), simMaxBackoff)
	if waited := next.StartedAt.Sub(last.FinishedAt); waited < owed {
		o.fail("restart before its back-off", "%s waited %s of %s", simLabel(next.Instance), waited, owed)
	}
}
