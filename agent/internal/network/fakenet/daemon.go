package fakenet

import (
	"context"
	"errors"
	"net/netip"
	"strconv"

	"podagent/agent/internal/network/netd"
	"podagent/internal/runtimes/capabilities"
)

// daemon implements network.Daemon. It runs as soon as it is configured, and has no pod.
type daemon struct{ n *Network }

func (d daemon) Configure(config netd.Config) error {
	n := d.n
	return n.call(Configure, func() {
		if !n.dnsRuns {
			n.dnsStarts++
		}
		n.config, n.dnsRuns = config, true
	})
}

func (d daemon) Remove() { _ = d.n.call(Remove, func() { d.n.dnsRuns = false }) }

func (d daemon) Configured() netd.Config { return read(d.n, &d.n.config) }

func (d daemon) State() (instance string, failure error) {
	d.n.locked(func() {
		if failure = d.n.dnsFailure; failure == nil && d.n.dnsRuns {
			instance = strconv.Itoa(d.n.dnsStarts)
		}
	})
	return instance, failure
}

func (d daemon) Sync(context.Context) error {
	if _, runs := d.n.DNS(); !runs {
		return errors.New("nothing listens")
	}
	return d.n.enter(Sync)
}

// ceder implements capabilities.NetworkCeder.
type ceder struct{ n *Network }

func (c ceder) CededNetwork(context.Context) (capabilities.CededNetwork, error) {
	return c.n.Ceded, c.n.enter(CededNetwork)
}

func (c ceder) SystemImage(context.Context) (string, error) {
	const image = "fake-system:1"
	err := c.n.enter(SystemImage)
	if err == nil {
		c.n.runtime.AddImage(image)
	}
	return image, err
}

func (c ceder) ReleaseNetwork(_ context.Context, clusterIPs []netip.Addr) error {
	return c.n.call(ReleaseNetwork, func() { c.n.kept = clusterIPs })
}
