package stats

import (
	"context"
	"errors"
	"slices"
	"sync"

	"podagent/agent/container"
	"podagent/agent/usage"
	"podagent/internal/common/errclass"
)

// podMeter adds up a pod's sandbox and containers. It sums what each has
// counted since it was last read, so the totals outlast a restart.
type podMeter struct {
	host    *host
	members map[container.ID]*member
	total   figures
}

type member struct {
	meter     *containerMeter
	isSandbox bool
	// seen is the part of its counters that is in the pod's total.
	seen figures

	latest reading
	err    error
}

func newPodMeter(h *host) *podMeter {
	return &podMeter{host: h, members: map[container.ID]*member{}}
}

func (m *podMeter) read(ctx context.Context, pod Pod) (reading, error) {
	m.enrol(pod)
	var reads sync.WaitGroup
	for _, each := range m.members {
		reads.Go(func() { each.latest, each.err = each.meter.readOwn(ctx) })
	}
	reads.Wait()

	var running []*member
	for _, each := range m.members {
		if each.err == nil {
			running = append(running, each)
		} else if !each.ended() {
			return reading{}, each.err
		}
	}
	if len(running) == 0 {
		return reading{}, errclass.Errorf(container.ErrNotRunning, "nothing runs in it")
	}
	return reading{figures: m.add(running), limits: sumLimits(running)}, nil
}

func (m *member) ended() bool { return errors.Is(m.err, container.ErrNotRunning) }

// enrol brings the members in line with pod. A caller's view of the pod can
// be behind, so a member leaves only once it has ended: let go early and
// enrolled again, it would be counted twice.
func (m *podMeter) enrol(pod Pod) {
	listed := pod.processes()
	for id, each := range m.members {
		if each.ended() && !slices.ContainsFunc(listed, func(p Process) bool { return p.ID == id && p.PID == each.meter.process.PID }) {
			delete(m.members, id)
		}
	}
	for _, process := range listed {
		if m.members[process.ID] == nil {
			m.members[process.ID] = &member{meter: newContainerMeter(m.host, process), isSandbox: process.ID == pod.Sandbox.ID}
		}
	}
}

// add takes the members' latest readings into the total, and returns a copy of it.
func (m *podMeter) add(running []*member) figures {
	total := &m.total
	clear(total.gauges[:])
	for _, each := range running {
		now := each.latest
		advance(total.counters[:], each.seen.counters[:], now.counters[:])
		advanceTallies(&total.disks, &each.seen.disks, now.disks)
		// Every member sees the same interfaces.
		if each.isSandbox {
			advanceTallies(&total.interfaces, &each.seen.interfaces, now.interfaces)
		}
		for i, gauge := range now.gauges {
			total.gauges[i] += gauge
		}
		total.hasMemory = total.hasMemory || now.hasMemory
		total.hasDisks = total.hasDisks || now.hasDisks
	}
	total.peakMemory = max(total.peakMemory, total.gauges[memoryUsage])

	snapshot := *total
	snapshot.disks, snapshot.interfaces = slices.Clone(total.disks), slices.Clone(total.interfaces)
	return snapshot
}

// sumLimits gives a pod a limit only if each of its containers has one.
func sumLimits(running []*member) usage.Limits {
	const period = 100_000
	sum := usage.Limits{CPUPeriod: period}
	memoryBounded, cpuBounded := true, true
	for _, each := range running {
		if each.isSandbox {
			continue
		}
		own := each.latest.limits
		sum.Memory += own.Memory
		sum.CPUShares += own.CPUShares
		sum.CPUQuota += own.CPUQuota * period / max(own.CPUPeriod, 1)
		memoryBounded = memoryBounded && own.Memory > 0
		cpuBounded = cpuBounded && own.CPUQuota > 0
	}
	if !memoryBounded {
		sum.Memory = 0
	}
	if !cpuBounded {
		sum.CPUQuota = 0
	}
	return sum
}
