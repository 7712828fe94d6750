package fake

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"podagent/agent/container"
	"podagent/internal/runtimes/relay"
)

var (
	errExited   = errors.New("the container has exited")
	errDetached = errors.New("the caller has detached")
)

// ExecStream implements container.Runtime. It imitates the demo program's
// commands, and others succeed.
func (r *Runtime) ExecStream(ctx context.Context, id container.ID, command []string, streams container.Streams) error {
	found, err := r.enterRunning(ctx, "ExecStream", id, r.findContainer)
	if err != nil {
		return err
	}
	if len(command) == 0 {
		return errEmptyCommand
	}
	steps, err := stepsOf(command, nil)
	if err != nil {
		return err
	}
	if streams.Stdin == nil {
		streams.Stdin = strings.NewReader("")
	}
	atEnd := io.EOF
	if streams.TTY {
		atEnd = nil
	}
	return relay.Run(ctx, streams, func(ctx context.Context, streams container.Streams) error {
		code, err := newProcess(ctx, found, streams, atEnd).play(steps)
		if errors.Is(err, errExited) {
			code, err = exitKilled, nil
		}
		if err == nil && code != 0 {
			return &container.ExitError{Code: int(code)}
		}
		return err
	})
}

// Attach implements container.Runtime. A container that waits for input takes
// its remaining steps on the caller's streams, which its log does not show.
func (r *Runtime) Attach(ctx context.Context, id container.ID, streams container.Streams) error {
	found, err := r.enterRunning(ctx, "Attach", id, r.findContainer)
	if err != nil {
		return err
	}
	steps, atEnd := found.pending, errDetached
	if streams.TTY = found.config.TTY; found.config.StdinOnce && !streams.TTY {
		atEnd = io.EOF
	}
	if !found.config.Stdin {
		streams.Stdin = nil
	}
	if len(steps) == 0 || steps[0][0] != "read" && steps[0][0] != "relay" {
		steps = [][]string{{"sleep"}}
	}
	return relay.Run(ctx, streams, func(ctx context.Context, streams container.Streams) error {
		code, err := newProcess(ctx, found, streams, atEnd).play(steps)
		if err == nil {
			r.Exit(id, code)
		} else if !errors.Is(err, errExited) && !errors.Is(err, errDetached) {
			return err
		}
		return nil
	})
}

// PortForward implements container.Runtime. Only the demo program's tcp-echo listens.
func (r *Runtime) PortForward(ctx context.Context, sandbox container.ID, port int32, stream io.ReadWriter) error {
	if _, err := r.enterRunning(ctx, "PortForward", sandbox, r.findSandbox); err != nil {
		return err
	}
	return relay.RunPort(ctx, port, stream, func(ctx context.Context, streams container.Streams) error {
		server := r.listener(sandbox, port)
		if server == nil {
			return fmt.Errorf("cannot forward port %d: connection refused", port)
		}
		lines := newProcess(ctx, server, streams, io.EOF).input
		for {
			line, err := lines.ReadString('\n')
			switch {
			case errors.Is(err, errExited):
				return nil
			case errors.Is(err, io.EOF) || line == "quit\n":
				_, err = io.WriteString(streams.Stdout, "bye\n")
				return err
			case err == nil:
				_, err = io.WriteString(streams.Stdout, line)
			}
			if err != nil {
				return err
			}
		}
	})
}

func (r *Runtime) enterRunning(ctx context.Context, method string, id container.ID, find func(container.ID) (*instance, error)) (*instance, error) {
	if err := r.enterFor(ctx, method, id); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return mustRun(find(id))
}

func (r *Runtime) listener(sandbox container.ID, port int32) *instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, i := range r.instances {
		if i.running() && i.status.Sandbox == sandbox && len(i.pending) > 0 {
			if step := i.pending[0]; step[0] == "tcp-echo" && strings.HasSuffix(step[len(step)-1], fmt.Sprintf(":%d", port)) {
				return i
			}
		}
	}
	return nil
}

// process is the demo program on a caller's streams.
type process struct {
	container.Streams
	// ctx ends with the call or the container.
	ctx   context.Context
	env   []container.EnvVar
	input *bufio.Reader
}

// newProcess makes one whose input gives atEnd after Stdin; nil leaves it open.
func newProcess(ctx context.Context, in *instance, streams container.Streams, atEnd error) *process {
	ctx, cancel := context.WithCancelCause(ctx)
	reader, writer := io.Pipe()
	go func() {
		select {
		case <-in.exited:
			cancel(errExited)
		case <-ctx.Done():
		}
		writer.CloseWithError(endOf(ctx))
	}()
	relay.Feed(writer, streams.Stdin, func() error {
		if atEnd == nil {
			return nil
		}
		return writer.CloseWithError(atEnd)
	})
	if streams.TTY {
		streams.Stderr = streams.Stdout
	}
	return &process{Streams: streams, ctx: ctx, env: in.config.Env, input: bufio.NewReader(reader)}
}

func endOf(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), errExited) {
		return errExited
	}
	return ctx.Err()
}

func (p *process) play(steps [][]string) (code int32, err error) {
	for _, step := range steps {
		var result outcome
		goOn, to, operand := true, p.Stdout, strings.Join(step[1:], " ")
		switch step[0] {
		case "relay":
			_, err = io.Copy(to, p.input)
		case "read":
			var line string
			if line, err = p.input.ReadString('\n'); errors.Is(err, io.EOF) {
				line, err = "EOF", nil
			}
			result.output = []string{strings.TrimSuffix(line, "\n")}
		case "tty":
			result.output = []string{map[bool]string{true: "tty", false: "notty"}[p.TTY]}
		case "await-size":
			result.output, err = []string{"size " + operand}, p.awaitSize(operand)
		case "warn":
			result.output, to = []string{operand}, p.Stderr
		default:
			goOn = result.run(step[0], operand, p.env)
		}
		if err == nil {
			err = p.print(to, result.output)
		}
		if err == nil && !goOn && result.end == endNever {
			if _, err = io.Copy(io.Discard, p.input); err == nil {
				<-p.ctx.Done()
				err = endOf(p.ctx)
			}
		}
		if err != nil || !goOn {
			return result.code, err
		}
	}
	return 0, nil
}

func (p *process) print(to io.Writer, lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	newline := "\n"
	if p.TTY {
		newline = "\r\n"
	}
	_, err := io.WriteString(to, strings.Join(slices.Concat(lines, []string{""}), newline))
	return err
}

func (p *process) awaitSize(want string) error {
	for {
		select {
		case <-p.ctx.Done():
			return endOf(p.ctx)
		case size, open := <-p.Resize:
			if !open {
				p.Resize = nil
			} else if fmt.Sprintf("%dx%d", size.Width, size.Height) == want {
				return nil
			}
		}
	}
}
