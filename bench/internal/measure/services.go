package measure

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"podagent/bench/internal/contender"
	"podagent/bench/internal/proc"
	"podagent/bench/internal/program"
	"podagent/bench/internal/results"
	"podagent/bench/internal/traffic"
)

const (
	// With one port for both ways, conntrack's leftovers of one would clash with the connections of the other.
	directPort, servicePort = 8080, 8081
	probePort               = 8082

	// loaded leads to the server, and awaited to each pod that is timed from its readiness.
	loaded, awaited = "service-1", "service-0"
	serverPod       = "server"
)

// throughServices gives each agent its many Services, and measures what goes through them.
func (s *session) throughServices(ctx context.Context) {
	for _, c := range s.contenders {
		if agent, ok := c.Driver.(*contender.Agent); ok && s.has(service, ready) {
			s.takeTurn(ctx, c, func(t *turn) { t.withServices(ctx, agent) })
		}
	}
}

func (t *turn) withServices(ctx context.Context, agent *contender.Agent) {
	program.Progress("%d Services: %s", t.Services, t.Name.Title())
	services := []contender.Service{{Name: awaited, Pod: probedPod, Port: servicePort}}
	for i := 1; i < t.Services; i++ {
		services = append(services, contender.Service{Name: fmt.Sprint("service-", i), Pod: serverPod, Port: servicePort})
	}
	var clusterIPs map[string]netip.Addr
	var server, client traffic.Place
	declared := t.step(ctx, patience(2), func(ctx context.Context) (err error) {
		if clusterIPs, err = agent.PostServices(ctx, services...); err != nil {
			return err
		}
		if server, err = t.startPlace(ctx, t.version(serverPod, "sleep")); err != nil {
			return err
		}
		// Its query has the DNS server read all the names.
		client, err = t.startPlace(ctx, t.versionAfter("client", []string{"resolve", loaded}, "sleep"))
		return err
	}, results.ServicesDNSPrivate)
	if declared && t.has(service) {
		for _, pair := range results.ServicePairs {
			from := client
			if pair.FromHost {
				from = traffic.Host
			}
			t.step(ctx, patience(0)+time.Duration(2*(t.Repeats+1))*t.Load, func(ctx context.Context) error {
				return t.compareWays(ctx, agent, pair, from, server, clusterIPs[loaded])
			}, pair.Direct, pair.Through)
		}
	}
	for round := 0; declared && t.has(ready) && round <= t.Rounds; round++ {
		t.warmUp = round == 0
		t.timed(ctx, results.ReadyToServed, 1, func(ctx context.Context) (time.Duration, error) {
			return t.timeReadiness(ctx, agent, netip.AddrPortFrom(clusterIPs[awaited], servicePort))
		})
	}
	t.warmUp = false
	t.step(ctx, patience(0), func(ctx context.Context) (err error) {
		if dns := t.dnsServers(); declared && len(dns) > 0 {
			err = t.recordReading(results.ServicesDNSPrivate)(proc.PrivateMiB(dns...))
		}
		return errors.Join(err, agent.DeleteServices(ctx, services...))
	})
}

// startPlace starts a pod, and returns its network.
func (t *turn) startPlace(ctx context.Context, p pod) (traffic.Place, error) {
	return t.placeAfter(func() error {
		_, err := t.timeStart(ctx, p)
		return err
	})
}

// placeAfter returns the network of the one container that start adds.
func (t *turn) placeAfter(start func() error) (traffic.Place, error) {
	before, err := t.census()
	if err == nil {
		err = start()
	}
	if err != nil {
		return 0, err
	}
	after, err := t.census()
	added := slices.DeleteFunc(after.programs, func(pid int) bool { return slices.Contains(before.programs, pid) })
	if len(added) != 1 {
		return 0, errors.Join(err, fmt.Errorf("%d containers have started, not 1", len(added)))
	}
	return traffic.Place(added[0]), err
}

// compareWays alternates between the pod's address and the cluster IP.
func (t *turn) compareWays(ctx context.Context, agent *contender.Agent, pair results.ServicePair, from, server traffic.Place, clusterIP netip.Addr) error {
	podIP, err := agent.AddressOf(ctx, serverPod)
	if err != nil {
		return err
	}
	ways := map[results.Metric]netip.AddrPort{pair.Direct: netip.AddrPortFrom(podIP, directPort), pair.Through: netip.AddrPortFrom(clusterIP, servicePort)}
	for _, to := range ways {
		listener, err := server.Serve(to.Port())
		if err != nil {
			return err
		}
		defer listener.Close()
		if err := program.Poll(ctx, askEvery, func() error { return traffic.Request(to) }); err != nil {
			return err
		}
	}
	apply := from.ConnectionRate
	if pair.Bulk {
		apply = from.Throughput
	}
	for round := range t.Repeats + 1 {
		for _, metric := range rotated([]results.Metric{pair.Direct, pair.Through}, round) {
			value, err := apply(ctx, ways[metric], t.Load)
			if err != nil {
				return err
			}
			if round > 0 {
				t.record(metric, value)
			}
		}
	}
	return nil
}
