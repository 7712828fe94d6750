package dockertools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"

	"podagent/agent/container"
	"podagent/internal/host/netns"
	"podagent/internal/runtimes/outcome"
	"podagent/internal/runtimes/relay"
)

// PortForward implements container.Runtime. The engine has no call for it.
func (r *Runtime) PortForward(ctx context.Context, sandbox container.ID, port int32, stream io.ReadWriter) error {
	return relay.RunPort(ctx, port, stream, func(ctx context.Context, streams container.Streams) error {
		return outcome.Failed(r.forward(ctx, sandbox, uint16(port), streams), "forward port %d", port)
	})
}

func (r *Runtime) forward(ctx context.Context, sandbox container.ID, port uint16, streams container.Streams) error {
	found, err := r.inspectRunning(ctx, roleSandbox, sandbox)
	if err != nil {
		return err
	}
	dialer := podDialer{net.Dialer{Timeout: r.engine.queryTimeout}, port}
	var conn *net.TCPConn
	if found.HostConfig.NetworkMode.IsHost() {
		conn, err = dialer.loopback(ctx)
	} else {
		conn, err = dialer.pod(ctx, found.sandboxStatus())
	}
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		relay.Feed(conn, streams.Stdin, conn.CloseWrite)
		_, err = io.Copy(streams.Stdout, conn)
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

type podDialer struct {
	dialer net.Dialer
	port   uint16
}

// pod connects from inside the sandbox's network, or from outside if the agent
// cannot enter that.
func (d podDialer) pod(ctx context.Context, sandbox container.SandboxStatus) (conn *net.TCPConn, err error) {
	namespace, err := netns.Open(sandbox.PID, string(sandbox.ID))
	entered := false
	if err == nil {
		defer namespace.Close()
		err = netns.Do(namespace, func() (err error) {
			entered = true
			conn, err = d.loopback(ctx)
			return err
		})
	}
	barred := !entered && (errors.Is(err, fs.ErrPermission) || errors.Is(err, netns.ErrNotSeen))
	address, noAddress := netip.ParseAddr(sandbox.IP)
	if !barred || noAddress != nil {
		return conn, err
	}
	if conn, err = d.dial(ctx, address); err != nil {
		return nil, fmt.Errorf("%w; to reach the pod's loopback, run the agent as root, in the engine's PID namespace", err)
	}
	return conn, nil
}

// loopback tries one family after the other, as a second goroutine would be in
// another namespace.
func (d podDialer) loopback(ctx context.Context) (*net.TCPConn, error) {
	conn, err := d.dial(ctx, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	if err != nil {
		if conn, err := d.dial(ctx, netip.IPv6Loopback()); err == nil {
			return conn, nil
		}
	}
	return conn, err
}

func (d podDialer) dial(ctx context.Context, address netip.Addr) (*net.TCPConn, error) {
	return d.dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, netip.AddrPortFrom(address, d.port))
}
