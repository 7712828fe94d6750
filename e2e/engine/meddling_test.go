//go:build e2e

package engine

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// awaitEvent waits until the agent has logged text more often than before the fault.
func (r *rig) awaitEvent(text string, fault func()) {
	r.Helper()
	// The log leaves out most repeats of an event.
	count := func() (sum int32) {
		var events corev1.EventList
		r.Must(json.Unmarshal([]byte(r.Get("/events")), &events))
		for _, event := range events.Items {
			if strings.Contains(event.Message, text) {
				sum += event.Count
			}
		}
		return sum
	}
	before := count()
	fault()
	r.Eventually("the agent tells of "+text, func() bool { return count() > before })
}

// meddle runs a docker command on one container, and expects all else to go on.
func (r *rig) meddle(pod, name string, command ...string) {
	r.Helper()
	target := r.running(pod, name).ID
	untouched := r.runningIDs(pod)
	if name != sandbox {
		untouched = append(untouched, r.running(pod, sandbox).ID)
	}
	r.survives(untouched, func() {
		r.docker(append(command, target)...)
		r.Eventually("it has stopped", func() bool { return !slices.Contains(r.runningIDs(), target) })
	})
}

func (r *rig) pause(pod, name string) {
	r.Helper()
	pause := func() { r.docker("pause", r.running(pod, name).ID) }
	// Only the log tells of the agent's own pod.
	if pod == netd {
		r.survives(r.runningIDs(), pause)
		return
	}
	r.survives(r.runningIDs(), func() { r.awaitEvent("somebody had paused", pause) })
}

// sabotage expects the agent to put a part of the network back, and to stop no container for it.
func (r *rig) sabotage(fault func()) {
	r.Helper()
	r.survives(r.runningIDs(), func() { r.awaitEvent("put back what somebody had removed", fault) })
}

func (r *rig) deleteLink(pod string) {
	r.Helper()
	address := r.Status(pod).PodIP
	for link, routed := range r.kernel().Traces().Veths {
		if slices.Contains(routed, address) {
			r.survives(r.runningIDs(), func() { r.onMachine("ip", "link", "delete", link) })
			return
		}
	}
	r.Fatalf("no link leads to %s at %s", pod, address)
}

func (r *rig) deleteTable() { r.sabotage(r.kernel().DeleteTables) }

func (r *rig) flushFirewall() {
	r.sabotage(func() { r.onMachine("iptables", "--flush", "FORWARD") })
}

// removeNetwork leaves nothing of it.
func (r *rig) removeNetwork() {
	r.Helper()
	traces := r.kernel().Traces()
	r.sabotage(func() {
		r.behindItsBack(func() {
			for _, link := range slices.AppendSeq(traces.Bridges, maps.Keys(traces.Veths)) {
				r.onMachine("ip", "link", "delete", link)
			}
			r.kernel().DeleteTables()
		})
	})
}

func (r *rig) removeSandboxImage(pod string) {
	r.Helper()
	id := r.running(pod, sandbox).ID
	r.docker("rmi", "--force", r.docker("inspect", "--format={{.Config.Image}}", id))
	r.meddle(pod, sandbox, "kill")
}

func (r *rig) prune() {
	r.Helper()
	r.reviveForeign()
	r.survives(r.runningIDs(), func() { r.docker("system", "prune", "--all", "--force") })
}

// killUnheard kills a container while the agent can have no event stream.
func (r *rig) killUnheard(pod string) {
	r.Helper()
	r.relay.refuse(eventsRequest)
	r.meddle(pod, "c", "kill")
	r.relay.refuse("")
}

// No listing on a timer comes to the help of these.
func TestMeddlingThatEventsTellOf(t *testing.T) {
	r := newRig(t, false, "-sync_frequency=1h")
	r.populate()

	for _, target := range [][2]string{{"b", "c"}, {"b", sandbox}, {netd, netd}, {netd, sandbox}} {
		pod, name := target[0], target[1]
		r.step("kill "+pod+" "+name, func() { r.meddle(pod, name, "kill") })
		r.step("rm "+pod+" "+name, func() { r.meddle(pod, name, "rm", "--force") })
		r.step("pause "+pod+" "+name, func() { r.pause(pod, name) })
	}
	r.step("event stream dropped", func() { r.killUnheard("a") })
	r.step("event stream back", func() { r.pause("a", "c") })
	r.step("sandbox image removed", func() { r.removeSandboxImage("a") })
	r.step("prune beside running pods", r.prune)
	r.step("prune of everything", func() {
		r.survives(nil, func() {
			r.wipe()
			r.AwaitBody("/pods/default/a", "is not on this machine")
			r.Must(r.engine.LoadDemo(image, "serve"))
		})
	})
}

func TestMeddlingWithTheNetwork(t *testing.T) {
	r := newRig(t, false, "-sync_frequency=1s")
	r.populate()

	r.step("link deleted", func() { r.deleteLink("b") })
	r.step("table deleted", r.deleteTable)
	r.step("iptables flushed", r.flushFirewall)
	r.step("network removed", func() {
		before := r.serviceAddress()
		if r.removeNetwork(); r.serviceAddress() != before {
			r.Errorf("the Service moved from %s to %s", before, r.serviceAddress())
		}
	})
	r.step("all is paused while the agent is down", func() {
		r.survives(r.runningIDs(), func() {
			r.Kill()
			for id := range r.foreign {
				r.docker("pause", id)
				r.foreign[id] = "paused"
			}
			r.docker(append([]string{"pause"}, r.runningIDs()...)...)
			r.Start()
		})
	})
}
