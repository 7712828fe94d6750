package container

import (
	"context"
	"io"
)

// Streamer is the interactive part of a Runtime. Only making the connection has
// a deadline; after that each call lasts until its far end or ctx ends, or a
// stream of the caller's fails.
//
// A call may leave one Read of its input pending. It writes nothing after it
// returns, and so waits for a Write that blocks.
type Streamer interface {
	// ExecStream runs a command on the streams. A non-zero exit is an
	// *ExitError with no output. The end of Stdin closes the command's input,
	// unless that is a terminal. If the call ends first, the command is killed
	// where the runtime has a way to.
	ExecStream(ctx context.Context, id ID, command []string, streams Streams) error
	// Attach joins the streams to a container's main process, until that ends
	// with whatever code. The container's own Stdin and TTY decide whether it
	// takes input and has a terminal. The end of Stdin closes the input of one
	// with StdinOnce and no terminal, and detaches from any other that takes input.
	Attach(ctx context.Context, id ID, streams Streams) error
	// PortForward joins stream to a TCP port on the pod's own loopback, and
	// returns when the pod's side has closed. The end of the stream's input is
	// a half-close, which a runtime may turn into a full one a moment later.
	PortForward(ctx context.Context, sandbox ID, port int32, stream io.ReadWriter) error
}

// Streams are a caller's ends of a process's standard streams. Any may be nil.
// Stdout and Stderr are never written at the same time, so they may be one.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// TTY gives a command a terminal, which sends all output to Stdout.
	TTY bool
	// Resize is read only if there is a terminal.
	Resize <-chan TerminalSize
}

// TerminalSize is in characters.
type TerminalSize struct {
	Width, Height uint16
}
