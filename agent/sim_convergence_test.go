package agent_test

import (
	"fmt"
	"os"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
)

// difference says how the machine differs from what is declared; empty if it does not.
func (o *oracle) difference(instances []fake.Instance, reported []*agent.Pod, dirs []os.DirEntry) string {
	o.expire()
	kept, owned := map[types.UID]bool{}, map[string][]*agent.Pod{}
	for _, pod := range reported {
		owner := simOwner(pod.Name)
		if o.declared[owner] == nil || (owner == pod.Name && o.retired(o.pod(pod.PodIdentity))) {
			return fmt.Sprintf("leaked pod %s: %s", pod.Name, pod.Object.Status.Reason)
		}
		kept[pod.UID], owned[owner] = true, append(owned[owner], pod)
	}
	for _, dir := range dirs {
		if !kept[types.UID(dir.Name())] {
			return "leaked directory " + dir.Name()
		}
	}
	if leak := simLeak(instances, kept); leak != "" {
		return leak
	}
	for _, name := range simNames {
		if o.declared[name] == nil || name == simConfig {
			continue
		}
		want := simVersion{simObject: o.declared[name], config: o.config()}
		if name == simJob {
			if difference := o.jobDifference(want, instances); difference != "" {
				return difference
			}
			continue
		}
		if count := map[bool]int{true: want.count, false: 1}[name == simDeployment]; len(owned[name]) != count {
			return fmt.Sprintf("%s has %d pods, not %d", name, len(owned[name]), count)
		}
		for _, pod := range owned[name] {
			if difference := o.podDifference(want, pod.UID, instances); difference != "" {
				return fmt.Sprintf("%s %s; its status says %q", pod.Name, difference, pod.Object.Status.Reason+": "+pod.Object.Status.Message)
			}
		}
	}
	return ""
}

func simLeak(instances []fake.Instance, kept map[types.UID]bool) string {
	dead := map[string]int{}
	for _, i := range instances {
		used := slices.ContainsFunc(instances, func(other fake.Instance) bool { return other.Sandbox == i.ID })
		key, limit := string(i.Pod.UID)+i.Name, simMaxDead
		if i.IsSandbox {
			limit = 1
		}
		if i.State == container.StateExited && !used {
			dead[key]++
		}
		if !kept[i.Pod.UID] || i.State == container.StateCreated || dead[key] > limit {
			return fmt.Sprintf("leaked %s, %s", simLabel(i), i.State)
		}
	}
	return ""
}

func (o *oracle) jobDifference(want simVersion, instances []fake.Instance) string {
	for _, i := range instances {
		if simOwner(i.Pod.Name) == simJob && i.State == container.StateRunning {
			return simLabel(i) + " still runs"
		}
	}
	done := 0
	for _, run := range o.runs {
		if simOwner(run.pod.name) == simJob && run.is(want, false) && run.succeeded() {
			done++
		}
	}
	if done < want.count {
		return fmt.Sprintf("the Job has %d of %d completions", done, want.count)
	}
	return ""
}

func (o *oracle) podDifference(want simVersion, uid types.UID, instances []fake.Instance) string {
	var sandboxes []fake.Instance
	for _, i := range instances {
		_, declared := want.container(i.Name)
		switch {
		case i.Pod.UID != uid:
		case !i.IsSandbox && !declared:
			return "keeps " + simLabel(i)
		case i.IsSandbox && i.State == container.StateRunning:
			sandboxes = append(sandboxes, i)
		}
	}
	last, working := o.pods[uid].last, false
	if init := last["init"]; init != nil && want.policy == "Never" && init.is(want, true) && simFailed(init) {
		// The rest cannot start, and what already ran may go on.
		return ""
	}
	for _, c := range want.containers {
		run := last[c.name]
		switch {
		case c.isInit():
			continue
		case run == nil:
			return "has not started " + c.name
		case want.policy != "Always" && run.is(want, false) && run.succeeded(), want.policy == "Never" && run.is(want, true) && simFailed(run):
			continue
		case !run.is(want, true):
			return "has the outdated " + simLabel(run.Instance)
		case !run.live() && (c.program[:4] != "exit" || time.Since(run.FinishedAt) > simMaxBackoff+time.Second):
			return "has not restarted " + simLabel(run.Instance)
		case len(sandboxes) != 1 || sandboxes[0].ID != run.Sandbox:
			return fmt.Sprintf("has %d sandboxes, or the wrong one", len(sandboxes))
		case !o.hasPort(sandboxes[0], want.port()):
			return fmt.Sprintf("has the host ports %v", o.hostPorts(sandboxes[0]))
		}
		working = true
	}
	if !working && len(sandboxes) > 0 {
		return "has finished and keeps its sandbox"
	}
	if init := last["init"]; working && want.containers[0].isInit() && (init == nil || !init.is(want, true) || !init.succeeded() || init.Sandbox != sandboxes[0].ID) {
		return "runs without its init container's success"
	}
	return ""
}

// simFailed reports whether a run may count as failed. A stop that the user asked for does not.
func simFailed(run *simRun) bool {
	return !run.live() && (run.orphaned || run.lost() || (run.ExitCode != 0 && (run.removed || !run.Killed)))
}
