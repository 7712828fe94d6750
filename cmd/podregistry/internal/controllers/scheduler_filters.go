package controllers

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"podagent/internal/cluster"
)

type cause int

const (
	fits cause = iota
	isSilent
	isUnhealthy
	forbidsPrivileged
	portReserved
	portInUse
	lacksCPU
	lacksMemory
	isFull
	wasRefused
)

// obstacle is the first thing that keeps a pod off a machine.
type obstacle struct {
	cause cause
	// port is an index into the request's ports.
	port int
}

func (c *candidate) obstacle(asked *request) obstacle {
	switch {
	case c.silent:
		return obstacle{cause: isSilent}
	case c.Unhealthy != "":
		return obstacle{cause: isUnhealthy}
	case asked.privileged && !c.AllowPrivileged:
		return obstacle{cause: forbidsPrivileged}
	case asked.reserved != nil:
		return obstacle{cause: portReserved}
	}
	for i, port := range asked.Ports {
		if slices.ContainsFunc(c.used.Ports, port.Overlaps) {
			return obstacle{portInUse, i}
		}
	}
	switch {
	case lacks(c.Capacity.MilliCPU, c.used.MilliCPU, asked.MilliCPU):
		return obstacle{cause: lacksCPU}
	case lacks(c.Capacity.Memory, c.used.Memory, asked.Memory):
		return obstacle{cause: lacksMemory}
	case lacks(c.Capacity.Pods, c.used.Pods, 1):
		return obstacle{cause: isFull}
	case asked.refused[c.Name] != "":
		return obstacle{cause: wasRefused}
	}
	return obstacle{}
}

// lacks takes a capacity of zero as unknown.
func lacks[N int | int64](capacity, used, needed N) bool {
	return capacity > 0 && needed > 0 && needed > capacity-used
}

// tally sums up the machines that have one obstacle.
type tally struct {
	count               int
	first               *candidate
	freeCPU, freeMemory int64
}

// explain counts the machines by what keeps the pod off them.
func explain(machines []*candidate, asked *request) string {
	if len(machines) == 0 {
		return "no machine is alive: start an agent with -etcd_servers"
	}
	tallies := map[obstacle]*tally{}
	var t *tally
	var last obstacle
	for _, machine := range machines {
		// Neighbours mostly have the same obstacle, which spares the look-up.
		if found := machine.obstacle(asked); t == nil || found != last {
			if tallies[found] == nil {
				tallies[found] = &tally{first: machine}
			}
			t, last = tallies[found], found
		}
		t.count++
		t.freeCPU = max(t.freeCPU, machine.Capacity.MilliCPU-machine.used.MilliCPU)
		t.freeMemory = max(t.freeMemory, machine.Capacity.Memory-machine.used.Memory)
	}
	var parts []string
	for _, found := range slices.SortedFunc(maps.Keys(tallies), func(a, b obstacle) int {
		return cmp.Or(cmp.Compare(a.cause, b.cause), cmp.Compare(a.port, b.port))
	}) {
		parts = append(parts, fmt.Sprint(tallies[found].count, " ", tallies[found].word(found, asked)))
	}
	noun := "machines"
	if len(machines) == 1 {
		noun = "machine"
	}
	return fmt.Sprintf("0 of %d %s fit: %s", len(machines), noun, strings.Join(parts, ", "))
}

func (t *tally) word(found obstacle, asked *request) string {
	is, has, atMost := "is", "has", ""
	if t.count > 1 {
		is, has, atMost = "are", "have", "at most "
	}
	port := func(p cluster.HostPort) string { return fmt.Sprintf("host port %d/%s", p.Port, p.Protocol) }
	switch found.cause {
	case isSilent:
		return is + " not alive"
	case isUnhealthy:
		return fmt.Sprintf("%s unhealthy (%s: %.200s)", is, t.first.Name, t.first.Unhealthy)
	case forbidsPrivileged:
		return is + " without -allow_privileged"
	case portReserved:
		return fmt.Sprintf("%s %s in use as a Service's node or peer port", has, port(*asked.reserved))
	case portInUse:
		return fmt.Sprintf("%s %s in use", has, port(asked.Ports[found.port]))
	case lacksCPU:
		return fmt.Sprintf("%s %s%dm CPU free of the %dm needed", has, atMost, t.freeCPU, asked.MilliCPU)
	case lacksMemory:
		return fmt.Sprintf("%s %s%dMi memory free of the %dMi needed", has, atMost, t.freeMemory>>20, (asked.Memory-1)>>20+1)
	case isFull:
		return is + " at -max_pods"
	default:
		return fmt.Sprintf("refused it (%s: %.300s)", t.first.Name, asked.refused[t.first.Name])
	}
}

var freeAmount = regexp.MustCompile(`\S+ (CPU|memory) free`)

// withoutAmounts leaves the free amounts out of an explanation. They move with every pod, and are not worth a write.
func withoutAmounts(why string) string { return freeAmount.ReplaceAllString(why, "$1") }
