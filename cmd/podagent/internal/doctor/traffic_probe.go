package doctor

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"podagent/internal/host/netns"
)

// probe is one connection to try.
type probe struct {
	name string
	// from is nil for the host.
	from    *os.File
	network string
	to      netip.AddrPort
}

// run sends a byte and awaits one. Its error names no address, so that like failures compare equal.
func (p probe) run(ctx context.Context, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := p.exchange(ctx)
	if errno, isErrno := errors.AsType[syscall.Errno](err); isErrno {
		return errno
	}
	if failure, isNet := errors.AsType[net.Error](err); isNet && failure.Timeout() {
		return errors.New("no answer came")
	}
	return err
}

func (p probe) exchange(ctx context.Context) (err error) {
	var conn net.Conn
	dial := func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, p.network, p.to.String())
		return err
	}
	if p.from == nil {
		err = dial()
	} else {
		err = netns.Do(p.from, dial)
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	message := []byte{'?'}
	if _, err = conn.Write(message); err == nil {
		_, err = io.ReadFull(conn, message)
	}
	return err
}

// answer echoes a byte over TCP and UDP, in the caller's namespace, until the network closes.
func (n *scratchNetwork) answer(address netip.AddrPort) error {
	listener, err := net.Listen("tcp4", address.String())
	if err != nil {
		return err
	}
	n.undo = append(n.undo, listener.Close)
	socket, err := net.ListenPacket("udp4", address.String())
	if err != nil {
		return err
	}
	n.undo = append(n.undo, socket.Close)
	go func() {
		for message := make([]byte, 1); ; {
			_, client, err := socket.ReadFrom(message)
			if err != nil {
				return
			}
			_, _ = socket.WriteTo(message, client)
		}
	}()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.CopyN(conn, conn, 1)
			}()
		}
	}()
	return nil
}
