//go:build e2e

package engine

import (
	"encoding/json"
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
	r.survives(r.runningIDs(), func() {
		r.awaitEvent("somebody had paused", func() { r.docker("pause", r.running(pod, name).ID) })
	})
}

func (r *rig) disconnect(pod string) {
	r.Helper()
	r.awaitEvent("disconnected from its network", func() { r.docker("network", "disconnect", r.networks()[0], r.running(pod, sandbox).ID) })
}

func (r *rig) removeNetwork() {
	r.Helper()
	network := r.networks()[0]
	r.behindItsBack(func() {
		for _, i := range r.owned() {
			if i.State == "running" && strings.HasSuffix(i.path(), "/"+sandbox) {
				r.docker("network", "disconnect", network, i.ID)
			}
		}
		r.docker("network", "rm", network)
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

	for _, target := range [][2]string{{"b", "c"}, {"b", sandbox}, {gateway, sandbox}} {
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

	for _, pod := range []string{"b", gateway} {
		r.step("disconnect "+pod, func() { r.survives(r.runningIDs(pod), func() { r.disconnect(pod) }) })
	}
	r.step("network removed", func() {
		before := r.serviceAddress()
		if r.survives(nil, r.removeNetwork); r.serviceAddress() != before {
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
