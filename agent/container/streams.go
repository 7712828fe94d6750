package container

import (
	"context"
	"io"
)

// Streamer is the interactive part of a Runtime. Only making the connection has
// a deadline; after that each call lasts until its far end or ctx ends.
type Streamer interface {
	// ExecStream runs a command on the streams. A non-zero exit is an
	// *ExitError with no output.
	ExecStream(ctx context.Context, id ID, command []string, streams Streams) error
	// Attach joins the streams to a container's main process, until that ends.
	Attach(ctx context.Context, id ID, streams Streams) error
	// PortForward joins stream to a TCP port on the pod's own loopback, and
	// returns when the pod's side has closed.
	PortForward(ctx context.Context, sandbox ID, port int32, stream io.ReadWriter) error
}

// Streams are a caller's ends of a process's standard streams. Any may be nil.
// A call may leave one Read of Stdin pending, and writes nothing after it returns.
type Streams struct {
	// The end of Stdin closes the process's input.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// TTY gives a command a terminal, which sends all output to Stdout. A
	// container has one only if it was declared so.
	TTY    bool
	Resize <-chan TerminalSize
}

// TerminalSize is in characters.
type TerminalSize struct {
	Width, Height uint16
}
