package controllers

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"podagent/internal/cluster"
	"podagent/registry"
)

// TestDecisionsSettleSafely draws histories of faults and edits, and lets the loops come to rest after each.
func TestDecisionsSettleSafely(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld()
		shape := func() []trait {
			return [][]trait{{}, {hostPort(80)}, {needs("cpu", "400m")}, {needs("memory", "600Mi"), hostPort(81)}}[random.IntN(4)]
		}
		template := append(shape(), own)
		w.controller(3)
		for step := range 15 {
			switch machine := string(rune('a' + random.IntN(3))); random.IntN(5) {
			case 0:
				w.controller(random.Int32N(9))
			case 1:
				w.silence(machine)
			case 2:
				w.lose(machine)
			case 3:
				w.Machines[machine], w.lost[machine] = newWorld().Machines[machine], false
			case 4:
				w.pod(fmt.Sprint("bare-", step), "", append(shape(), relabelled)...)
			}
			if err := w.settle(template); err != nil {
				t.Fatalf("seed %d, step %d: %v", seed, step, err)
			}
		}
	}
}

// replicas counts the controller's pods that have a machine, and those that are not lost.
func (w *world) replicas() (placed, counted int) {
	for _, pod := range w.Pods {
		if pod.Controller != "" && machineOf(pod) != "" {
			placed++
		}
		if pod.Controller != "" && !w.lost[machineOf(pod)] {
			counted++
		}
	}
	return placed, counted
}

func (w *world) settle(template []trait) error {
	want := int(*w.Controllers["web"].Spec.Replicas)
	for range 8 {
		d := decide(w.view)
		if again := decide(w.view); !slices.Equal(words(d), words(again)) {
			return fmt.Errorf("one view gave %q and %q", words(d), words(again))
		}
		before, counted := w.replicas()
		if len(words(d)) == 0 {
			if counted != want {
				return fmt.Errorf("at rest with %d replicas of %d", counted, want)
			}
			return nil
		}
		if err := w.apply(d, template); err != nil {
			return err
		}
		if after, _ := w.replicas(); after < min(before, want) {
			return fmt.Errorf("%q leaves %d replicas on machines, from %d, with %d wanted", words(d), after, before, want)
		}
	}
	return fmt.Errorf("no rest: %q", words(decide(w.view)))
}

func (w *world) apply(d decisions, template []trait) error {
	for _, a := range d.adjustments {
		for range a.create {
			w.pod(fmt.Sprint("web-", w.clock), "", template...)
		}
		for _, pod := range a.remove {
			if pod.Controller == "" {
				return fmt.Errorf("removed the bare pod %s", pod.Object.Name)
			}
			delete(w.Pods, pod.Object.Name)
		}
	}
	for _, e := range d.explanations {
		e.pod.Unplaced = e.why
		w.Pods[e.pod.Object.Name] = e.pod
	}
	for _, p := range d.placements {
		p.Pod.Object.Spec.NodeName = p.Machine
		if err := w.checkRoom(w.Machines[p.Machine]); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) checkRoom(machine registry.Machine) error {
	var used cluster.Resources
	for _, pod := range w.Pods {
		if machineOf(pod) == machine.Name {
			needs := cluster.Needs(&pod.Object.Spec)
			if len(needs.Ports) > 0 && slices.Contains(used.Ports, needs.Ports[0]) {
				return fmt.Errorf("%s has %v twice", machine.Name, needs.Ports[0])
			}
			used = used.Plus(needs)
		}
	}
	if most := machine.Capacity; !machine.Alive || used.MilliCPU > most.MilliCPU || used.Memory > most.Memory || used.Pods > most.Pods {
		return fmt.Errorf("%+v was given %+v", machine, used)
	}
	return nil
}

// BenchmarkDecide has 2,000 pods and 1,000 machines.
func BenchmarkDecide(b *testing.B) {
	for _, pending := range []int{0, 32, 2000} {
		b.Run(fmt.Sprint(pending, " pending"), func(b *testing.B) {
			w := newWorld()
			w.controller(2000)
			for i := range 997 {
				w.Machines[fmt.Sprint(i)] = w.Machines["a"]
			}
			for i := range 2000 {
				machine := fmt.Sprint(i % 997)
				if i < pending {
					machine = ""
				}
				w.pod(fmt.Sprint(i), machine, own, needs("cpu", "100m"))
			}
			for b.Loop() {
				decide(w.view)
			}
		})
	}
}
