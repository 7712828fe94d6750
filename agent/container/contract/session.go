package contract

import (
	"context"
	"crypto/rand"
	"io"
	"runtime/pprof"
	"strings"
	"sync"

	"podagent/agent/container"
	"podagent/internal/testkit"
)

// streamCall is a method of container.Streamer, with its other arguments.
type streamCall func(context.Context, container.Streams) error

type duplex struct {
	io.Reader
	io.Writer
}

func (s *suite) execCall(id container.ID, line string) streamCall {
	return func(ctx context.Context, streams container.Streams) error {
		return s.Runtime.ExecStream(ctx, id, strings.Fields("/demo "+line), streams)
	}
}

func (s *suite) attachCall(id container.ID) streamCall {
	return func(ctx context.Context, streams container.Streams) error { return s.Runtime.Attach(ctx, id, streams) }
}

func (s *suite) portCall(sandbox container.ID, port int32) streamCall {
	return func(ctx context.Context, streams container.Streams) error {
		return s.Runtime.PortForward(ctx, sandbox, port, duplex{streams.Stdin, streams.Stdout})
	}
}

// ask makes a call with all its input at hand, and returns its stdout.
func (s *suite) ask(call streamCall, input string) (string, error) {
	var output transcript
	err := call(s.ctx, container.Streams{Stdin: strings.NewReader(input), Stdout: &output})
	return output.String(), err
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// session is a call under way.
type session struct {
	s              *suite
	stdin          *io.PipeWriter
	stdout, stderr transcript
	sizes          chan container.TerminalSize
	cancel         context.CancelFunc
	result         chan error
	// label is on every goroutine that the call starts.
	label string
}

func (s *suite) begin(call streamCall, tty bool) *session {
	ctx, cancel := context.WithCancel(s.ctx)
	s.Cleanup(cancel)
	reader, writer := io.Pipe()
	c := &session{s: s, stdin: writer, sizes: make(chan container.TerminalSize, 1), cancel: cancel, result: make(chan error, 1), label: rand.Text()}
	go pprof.Do(ctx, pprof.Labels("session", c.label), func(ctx context.Context) {
		err := call(ctx, container.Streams{Stdin: reader, Stdout: &c.stdout, Stderr: &c.stderr, TTY: tty, Resize: c.sizes})
		reader.Close()
		c.result <- err
	})
	return c
}

// say sends a line, and waits for it to come back.
func (c *session) say(line string) {
	c.s.Helper()
	if _, err := io.WriteString(c.stdin, line+"\n"); err != nil {
		c.s.Fatalf("the call ended early: %v", <-c.result)
	}
	c.await(line)
}

func (c *session) await(text string) {
	c.s.Helper()
	testkit.Eventually(c.s, "the output has "+text, func() bool { return strings.Contains(c.stdout.String(), text) })
}

// end waits for the call, and then for all that it started.
func (c *session) end() error {
	c.s.Helper()
	err := <-c.result
	testkit.Eventually(c.s, "the call's goroutines end", func() bool { return c.goroutines() == 0 })
	return err
}

// goroutines leaves out those of connections that a runtime keeps for later calls.
func (c *session) goroutines() (stacks int) {
	var profile strings.Builder
	c.s.must(pprof.Lookup("goroutine").WriteTo(&profile, 1))
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, c.label) && !strings.Contains(stack, "net/http.(*persistConn)") && !strings.Contains(stack, "google.golang.org/grpc") {
			stacks++
		}
	}
	return stacks
}
