// Package traffic makes TCP load between network namespaces. Both its ends are
// in this process, so that the pods need only lend their networks.
package traffic

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"podagent/bench/internal/program"
	"podagent/internal/host/netns"
)

const (
	blockSize = 128 << 10
	// dialers keep the cores busy while one waits for its answer.
	dialers = 4
	// answerLimit is longer than the kernel's first repeat of a lost packet.
	answerLimit = 5 * time.Second
)

// Place is the network namespace of the process with that ID.
type Place int

// Host is that of this process.
const Host Place = 0

// do runs work where the sockets that it makes belong to the place.
func (p Place) do(work func() error) error {
	if p == Host {
		return work()
	}
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", p))
	if err != nil {
		return err
	}
	defer namespace.Close()
	return netns.Do(namespace, work)
}

// Listen listens on every IPv4 address of the place.
func (p Place) Listen(port uint16) (listener net.Listener, err error) {
	err = p.do(func() (err error) {
		config := net.ListenConfig{KeepAlive: -1}
		config.SetMultipathTCP(false)
		listener, err = config.Listen(context.Background(), "tcp4", fmt.Sprint(":", port))
		return err
	})
	return listener, err
}

// Serve answers the first byte of each connection and discards the rest, until the listener is closed.
func (p Place) Serve(port uint16) (net.Listener, error) {
	listener, err := p.Listen(port)
	if err != nil {
		return nil, err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go answer(conn)
		}
	}()
	return listener, nil
}

// answer leaves it to the client to notice a failure.
func answer(conn net.Conn) {
	defer conn.Close()
	buffer := make([]byte, 1)
	if _, err := conn.Read(buffer); err != nil {
		return
	}
	_, _ = conn.Write(buffer)
	// Only a client that goes on is worth a large buffer.
	_, err := conn.Read(buffer)
	if err == nil {
		buffer = make([]byte, blockSize)
	}
	for err == nil {
		_, err = conn.Read(buffer)
	}
}

// open returns a connection that the server has answered. Closing it sends a
// reset, since sockets in TIME_WAIT would use up the ports within seconds.
func open(to netip.AddrPort) (*net.TCPConn, error) {
	dialed, err := (&net.Dialer{Timeout: answerLimit, KeepAlive: -1}).Dial("tcp4", to.String())
	if err != nil {
		return nil, err
	}
	conn, one := dialed.(*net.TCPConn), []byte{0}
	if err = errors.Join(conn.SetLinger(0), conn.SetDeadline(time.Now().Add(answerLimit))); err == nil {
		_, err = conn.Write(one)
	}
	if err == nil {
		_, err = conn.Read(one)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// Request makes one connection from the host, and returns when it has been answered.
func Request(to netip.AddrPort) error {
	conn, err := open(to)
	if err != nil {
		return err
	}
	return conn.Close()
}

// ConnectionRate returns how many connections are made and answered in a second. One that fails is an error.
func (p Place) ConnectionRate(ctx context.Context, to netip.AddrPort, length time.Duration) (float64, error) {
	var answered atomic.Int64
	began := time.Now()
	err := program.InParallel(ctx, dialers, dialers, func(int) error {
		return p.do(func() error {
			for more := true; more; more = ctx.Err() == nil && time.Since(began) < length {
				if err := Request(to); err != nil {
					return err
				}
				answered.Add(1)
			}
			return nil
		})
	})
	return float64(answered.Load()) / time.Since(began).Seconds(), err
}

// Throughput returns the Gbit/s of one connection, up to the moment that the server has read it all.
func (p Place) Throughput(ctx context.Context, to netip.AddrPort, length time.Duration) (float64, error) {
	var conn *net.TCPConn
	err := p.do(func() (err error) {
		conn, err = open(to)
		return err
	})
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	block, sent, began := make([]byte, blockSize), 0, time.Now()
	err = conn.SetDeadline(began.Add(length + answerLimit))
	for more := err == nil; more; more = err == nil && ctx.Err() == nil && time.Since(began) < length {
		_, err = conn.Write(block)
		sent += blockSize
	}
	if err = errors.Join(err, conn.CloseWrite()); err == nil {
		_, err = io.Copy(io.Discard, conn)
	}
	return float64(sent) * 8 / 1e9 / time.Since(began).Seconds(), errors.Join(err, context.Cause(ctx))
}
