package etcd

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"podagent/internal/cluster"
	"podagent/internal/host/hostnet"
)

const (
	addressEvery = time.Minute
	lookupLimit  = time.Second
)

// Link is a machine's connection to its cluster.
type Link struct {
	Client  *clientv3.Client
	Machine string
	nodeIP  netip.Addr

	mu      sync.Mutex
	address netip.Addr
	found   time.Time
}

// Dial does not wait for etcd. nodeIP may be the zero address.
func Dial(connection cluster.Connection, machine string, nodeIP netip.Addr) (*Link, error) {
	if err := cluster.CheckMachineName(machine); err != nil {
		return nil, fmt.Errorf("%w; give -hostname_override", err)
	}
	client, err := connection.Dial()
	if err != nil {
		return nil, err
	}
	return &Link{Client: client, Machine: machine, nodeIP: nodeIP}, nil
}

// Close leaves the machine's lease to run out, so that a restart leaves no gap.
func (l *Link) Close() { _ = l.Client.Close() }

// Address is where other machines reach this one. Ask once etcd has answered, when there is a route to it.
func (l *Link) Address(ctx context.Context) netip.Addr {
	if l.nodeIP.IsValid() {
		return l.nodeIP
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.address.IsValid() && time.Since(l.found) < addressEvery {
		return l.address
	}
	switch address, failed := l.towardsEtcd(ctx); {
	case address.IsValid():
		l.address = address
	case !failed || !l.address.IsValid():
		l.address = netip.MustParseAddr(cmp.Or(hostnet.PrimaryIP(), hostnet.Loopback))
	}
	l.found = time.Now()
	return l.address
}

// towardsEtcd asks the kernel for the source address of a route. No packet is sent.
func (l *Link) towardsEtcd(ctx context.Context) (address netip.Addr, failed bool) {
	dialer := net.Dialer{Timeout: lookupLimit}
	for _, endpoint := range l.Client.Endpoints() {
		server, err := url.Parse(endpoint)
		if err != nil {
			continue
		}
		conn, err := dialer.DialContext(ctx, "udp4", server.Host)
		if err != nil {
			failed = true
			continue
		}
		local := conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
		_ = conn.Close()
		if !local.IsLoopback() {
			return local, false
		}
	}
	return netip.Addr{}, failed
}
