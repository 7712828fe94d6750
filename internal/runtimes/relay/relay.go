// Package relay holds what every container.Streamer does with a caller's streams.
package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"podagent/agent/container"
)

// callerError is a failure of the caller's own stream, and so not the runtime's.
type callerError struct{ error }

func (c callerError) Unwrap() error { return c.error }

// Run calls work with streams whose outputs are not nil and take turns. The
// context of work ends when it returns or one of the streams fails; Run then
// returns that failure.
func Run(ctx context.Context, streams container.Streams, work func(context.Context, container.Streams) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var turn sync.Mutex
	guard := func(to io.Writer) io.Writer {
		if to == nil {
			return io.Discard
		}
		return output{to, &turn, cancel}
	}
	streams.Stdout, streams.Stderr = guard(streams.Stdout), guard(streams.Stderr)
	if streams.Stdin != nil {
		streams.Stdin = input{ctx, streams.Stdin, cancel}
	}
	err := work(ctx, streams)
	if cause, ok := errors.AsType[callerError](context.Cause(ctx)); ok && err != nil {
		return cause
	}
	return err
}

// RunPort is Run for a port-forward, whose stream is both Stdin and Stdout.
func RunPort(ctx context.Context, port int32, stream io.ReadWriter, work func(context.Context, container.Streams) error) error {
	if port < 1 || port > math.MaxUint16 {
		return fmt.Errorf("cannot forward port %d: a port is from 1 to %d", port, math.MaxUint16)
	}
	return Run(ctx, container.Streams{Stdin: stream, Stdout: stream}, work)
}

type output struct {
	to   io.Writer
	turn *sync.Mutex
	fail context.CancelCauseFunc
}

func (o output) Write(p []byte) (int, error) {
	o.turn.Lock()
	defer o.turn.Unlock()
	n, err := o.to.Write(p)
	if err != nil {
		o.fail(callerError{fmt.Errorf("cannot pass on the output: %w", err)})
	}
	return n, err
}

type input struct {
	ctx  context.Context
	from io.Reader
	fail context.CancelCauseFunc
}

func (i input) Read(p []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := i.from.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		i.fail(callerError{fmt.Errorf("cannot read the input: %w", err)})
	}
	return n, err
}

// Feed copies input in the background, and calls end if it reaches its end. A
// far end that stops reading is no failure: its output tells why. A nil input
// does nothing, and a nil end keeps the far end's input open.
func Feed(to io.Writer, input io.Reader, end func() error) {
	if input == nil {
		return
	}
	go func() {
		if _, err := io.Copy(to, input); err == nil && end != nil {
			_ = end()
		}
	}()
}

// Resize applies each size in the background, until ctx or sizes ends. A size
// that cannot be applied is dropped, as the process may just have ended.
func Resize(ctx context.Context, sizes <-chan container.TerminalSize, apply func(container.TerminalSize) error) {
	if sizes == nil {
		return
	}
	go func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case size, open := <-sizes:
				if !open {
					return
				}
				_ = apply(size)
			}
		}
	}()
}

// Pipe returns what write writes, in the background, and then its error. The
// context of write ends with ctx, or when the reader is closed.
func Pipe(ctx context.Context, write func(context.Context, io.Writer) error) io.ReadCloser {
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	// This frees write when nobody reads any more.
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		defer cancel()
		writer.CloseWithError(write(ctx, writer))
	}()
	return pipeReader{reader, cancel}
}

type pipeReader struct {
	*io.PipeReader
	stop func()
}

func (p pipeReader) Close() error {
	defer p.stop()
	return p.PipeReader.Close()
}
