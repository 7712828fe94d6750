// Package grpcconn is the gRPC connection to a CRI runtime. It gives each call a
// deadline, and each failure a class of package container.
package grpcconn

import (
	"context"
	"net"
	"path"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
)

const maxReply = 16 << 20

// A dial costs next to nothing, and every pod waits for it.
var redial = grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
	MinConnectTimeout: 20 * time.Second,
}

// Conn connects at its first call, and again whenever that is needed.
type Conn struct {
	*grpc.ClientConn
	socket  string
	timeout time.Duration
	// dialErr is kept because gRPC passes on only its text.
	dialErr atomic.Pointer[error]
	breaks  atomic.Uint64
}

// New gives timeout to each call that has no Within.
func New(socket string, timeout time.Duration) (*Conn, error) {
	c := &Conn{socket: socket, timeout: timeout}
	var err error
	c.ClientConn, err = grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(c.dial),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(redial),
		grpc.WithIdleTimeout(0),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReply)),
		grpc.WithUnaryInterceptor(c.call))
	return c, err
}

func (c *Conn) dial(ctx context.Context, _ string) (net.Conn, error) {
	connection, err := new(net.Dialer).DialContext(ctx, "unix", c.socket)
	c.dialErr.Store(&err)
	c.breaks.Add(1)
	return connection, err
}

// Epoch changes whenever the runtime may have been restarted. It is never zero.
func (c *Conn) Epoch() uint64 { return c.breaks.Load() + 1 }

// AwaitLoss returns once the connection is down, or ctx has ended.
func (c *Conn) AwaitLoss(ctx context.Context) error {
	if !c.WaitForStateChange(ctx, connectivity.Ready) {
		return ctx.Err()
	}
	return c.unreachable("the connection was closed")
}

type within struct {
	grpc.EmptyCallOption
	timeout time.Duration
}

// Within replaces a call's time. With zero, only its context bounds it.
func Within(timeout time.Duration) grpc.CallOption { return within{timeout: timeout} }

func (c *Conn) call(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	timeout := c.timeout
	for _, option := range options {
		if own, ok := option.(within); ok {
			timeout = own.timeout
		}
	}
	bounded := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	err := invoke(bounded, method, request, reply, conn, options...)
	if err != nil && ended(ctx) == nil && ended(bounded) != nil {
		return c.timedOut(path.Base(method), timeout)
	}
	return c.Classify(ctx, err)
}

// ended is ctx.Err, but reads the clock: the runtime may notice a deadline first.
func ended(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && ctx.Err() == nil && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}
