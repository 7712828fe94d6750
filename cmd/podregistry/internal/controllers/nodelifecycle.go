package controllers

import (
	"cmp"
	"sync"
	"time"

	"podagent/registry"
)

// contactGap is the longest time without an answer from etcd that is no outage.
const contactGap = 3 * time.Second

// contact knows since when etcd has answered without a break.
type contact struct {
	mu          sync.Mutex
	began, last time.Time
}

// confirm notes an answer to a linearizable read, and returns how long contact
// has lasted. A gap also gives away that this process was frozen.
func (c *contact) confirm(now time.Time) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.last) > contactGap {
		c.began = now
	}
	c.last = now
	return max(now.Sub(c.began), 0)
}

func (c *contact) lose() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = time.Time{}
}

// silences holds when each machine was first seen without a lease.
type silences map[string]time.Time

// measure returns how long each silent machine has been so. Time before the present contact does not count.
func (s *silences) measure(machines map[string]registry.Machine, now time.Time, contact time.Duration) map[string]time.Duration {
	began, lengths := silences{}, map[string]time.Duration{}
	for name, machine := range machines {
		if machine.Alive {
			continue
		}
		since := cmp.Or((*s)[name], now)
		began[name], lengths[name] = since, min(now.Sub(since), contact)
	}
	*s = began
	return lengths
}

// lostMachines returns those whose replicas are to be replaced. If most of the
// machines with pods are silent, the fault is more likely the network's, so it returns none and says so.
func lostMachines(pods map[string]registry.Pod, silence map[string]time.Duration, grace time.Duration) (lost map[string]bool, mostSilent bool) {
	if len(silence) == 0 {
		return nil, false
	}
	holders := map[string]bool{}
	for _, pod := range pods {
		if machineOf(pod) != "" && !finished(pod) {
			holders[machineOf(pod)] = true
		}
	}
	lost = map[string]bool{}
	silent := 0
	for name, length := range silence {
		if holders[name] {
			silent++
		}
		if length >= grace {
			lost[name] = true
		}
	}
	if silent >= 2 && 2*silent > len(holders) {
		return nil, true
	}
	return lost, false
}
