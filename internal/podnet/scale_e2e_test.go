//go:build e2e

package podnet

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const crowdServices, crowdEndpoints, crowdPods = 200, 2500, 250

// crowd has that many Services, endpoints and pods. Only the last Service leads to pods that exist: a and b.
func (r *rig) crowd() Rules {
	rules := r.rules()
	var commands []string
	for n := range uint32(crowdPods) {
		pod := r.subnet.at(100 + n)
		rules.Pods = append(rules.Pods, Pod{pod, r.kernel.linkName(pod), true})
		commands = append(commands, "route replace blackhole "+pod.String())
	}
	// Mend would name a pod with no route as lost.
	r.ip(r.host, commands...)
	routes := make([]Route, crowdServices-1)
	for n := range routes {
		clusterIP := addressOf(number(r.clusterIP) + 1 + uint32(n))
		rules.ClusterIPs, routes[n] = append(rules.ClusterIPs, clusterIP), Route{Front: Front{clusterIP, tcp, 80}, Group: fmt.Sprint(n)}
	}
	for n := range crowdEndpoints - 2 {
		route := &routes[n%len(routes)]
		route.Endpoints = append(route.Endpoints, at(r.subnet.at(100+uint32(n%crowdPods)), servedPort))
	}
	rules.Routes = slices.Concat(rules.Routes, routes, routesTo(r.clusterIP, 80, r.a.served(), r.b.served()))
	return rules
}

// leading returns the crowd with other endpoints for its last Service.
func (r *rig) leading(crowd Rules, protocol corev1.Protocol, endpoints ...netip.AddrPort) Rules {
	crowd.Routes = slices.Clone(crowd.Routes)
	crowd.Routes[slices.IndexFunc(crowd.Routes, func(route Route) bool { return route.Front == Front{r.clusterIP, protocol, 80} })].Endpoints = endpoints
	return crowd
}

func TestCrowdTakesOneTransaction(t *testing.T) {
	r := newRig(t)
	program := func(rules Rules) {
		t.Helper()
		before := r.generation()
		r.must(r.kernel.Program(rules))
		if took := r.generation() - before; took != 1 {
			t.Errorf("it took %d transactions", took)
		}
	}
	program(r.crowd())
	r.wantSpread(r.c, r.service(), "ab")
	r.shell(r.host, "nft add table ip theirs")
	r.wantMended()
	r.restart()
	r.must(r.kernel.table.dial())
	program(r.leading(r.crowd(), tcp, r.b.served()))
	r.wantSpread(r.c, r.service(), "b")
	program(r.rules(r.serviceOf(r.a)))
	r.wantWorking()
}

// measure times each call, and not what prepares it. The median says more than the mean on a busy machine.
func measure(b *testing.B, prepare func(round int), call func(round int)) {
	var took []time.Duration
	for round := 0; b.Loop(); round++ {
		prepare(round)
		start := time.Now()
		call(round)
		took = append(took, time.Since(start))
	}
	slices.Sort(took)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took[len(took)/2].Seconds()*1e3, "median-ms")
	b.ReportMetric(took[len(took)-1].Seconds()*1e3, "worst-ms")
}

func BenchmarkConnect(b *testing.B) {
	r := newRig(b)
	var pod *machine
	measure(b, func(round int) { pod = r.newMachine("pod", r.subnet.at(100+uint32(round))) }, func(int) { r.connect(pod.sandbox()) })
}

func BenchmarkConnectAndProgram(b *testing.B) {
	r := newRig(b)
	var pod *machine
	measure(b, func(round int) { pod = r.newMachine("pod", r.subnet.at(100+uint32(round))) }, func(int) {
		r.connect(pod.sandbox())
		r.program()
	})
}

func BenchmarkProgramFirst(b *testing.B) {
	r := newRig(b)
	crowd := r.crowd()
	measure(b, func(int) {
		r.must(r.kernel.Close())
		r.ip(r.host, "route flush type blackhole")
		r.open(r.kernel, Preference{Required: r.subnet.Prefix})
	}, func(int) { r.must(r.kernel.Program(crowd)) })
}

func BenchmarkProgramOneEndpoint(b *testing.B) {
	for _, protocol := range protocols {
		b.Run(string(protocol), func(b *testing.B) {
			r := newRig(b)
			crowd := r.crowd()
			r.must(r.kernel.Program(crowd))
			versions := []Rules{r.leading(crowd, protocol, r.a.served()), crowd}
			measure(b, func(int) {}, func(round int) { r.must(r.kernel.Program(versions[round%2])) })
		})
	}
}

func BenchmarkIdleMend(b *testing.B) {
	r := newRig(b)
	r.must(r.kernel.Program(r.crowd()))
	measure(b, func(int) {}, func(int) { r.wantMended() })
}
