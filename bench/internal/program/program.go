// Package program is what every benchmark does as a program: it ends on a
// signal, tells of its progress, waits, and spreads work over goroutines.
package program

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Run calls work with a context that a signal ends, and returns the exit code.
func Run(work func(context.Context) error) int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	if err := work(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		return 1
	}
	return 0
}

// Refuse ends the program for a mistake on its command line.
func Refuse(err error) {
	fmt.Fprintln(os.Stderr, "bench:", err)
	os.Exit(2)
}

var began = time.Now()

// Progress prints a line on the standard error, away from the results.
func Progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "bench, %v: %s\n", time.Since(began).Round(time.Second), fmt.Sprintf(format, args...))
}

// Pause waits, unless ctx ends first.
func Pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(length):
		return nil
	}
}

// Poll calls check until it succeeds. If ctx ends first, the error includes the last failure.
func Poll(ctx context.Context, interval time.Duration, check func() error) error {
	for {
		failure := check()
		if failure == nil {
			return nil
		}
		if err := Pause(ctx, interval); err != nil {
			return fmt.Errorf("%w: %w", err, failure)
		}
	}
}

// WithLimit is context.WithTimeout, with a cause that names the limit.
func WithLimit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %v", limit))
}

// InParallel calls work for each number below count, until one fails.
func InParallel(ctx context.Context, workers, count int, work func(int) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var taken atomic.Int64
	var running sync.WaitGroup
	for range min(workers, count) {
		running.Go(func() {
			for i := int(taken.Add(1)); i <= count && ctx.Err() == nil; i = int(taken.Add(1)) {
				if err := work(i - 1); err != nil {
					fail(err)
				}
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}
