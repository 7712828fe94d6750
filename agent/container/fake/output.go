package fake

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"podagent/agent/container"
)

var errEmptyCommand = errors.New("cannot run an empty command")

type logLine struct {
	time time.Time
	text string
}

// Logs implements container.Runtime.
func (r *Runtime) Logs(ctx context.Context, id container.ID, options container.LogOptions) (io.ReadCloser, error) {
	if err := r.enterFor(ctx, "Logs", id); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	found, err := r.findContainer(id)
	if err != nil {
		return nil, err
	}
	lines := found.log
	if options.Tail != nil {
		lines = lines[len(lines)-min(len(lines), max(*options.Tail, 0)):]
	}
	reader := &logReader{}
	reader.ctx, reader.cancel = context.WithCancel(ctx)
	for _, line := range lines {
		if line.time.Before(options.Since) {
			continue
		}
		if options.Timestamps {
			reader.text.WriteString(line.time.UTC().Format(time.RFC3339Nano) + " ")
		}
		reader.text.WriteString(line.text + "\n")
	}
	if options.Follow && found.running() {
		reader.exited = found.exited
	}
	return reader, nil
}

type logReader struct {
	ctx    context.Context
	cancel context.CancelFunc
	text   bytes.Buffer
	// exited is nil unless the log is followed.
	exited <-chan struct{}
}

func (l *logReader) Read(p []byte) (int, error) {
	if l.text.Len() == 0 && l.exited != nil {
		select {
		case <-l.exited:
		case <-l.ctx.Done():
		}
	}
	if err := l.ctx.Err(); err != nil {
		return 0, err
	}
	return l.text.Read(p)
}

func (l *logReader) Close() error {
	l.cancel()
	return nil
}

// OnExec sets what Exec does in a running container; it is called unlocked.
// With nil, the demo program's commands are imitated and others succeed.
func (r *Runtime) OnExec(run func(ctx context.Context, id container.ID, command []string) ([]byte, error)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.onExec = run
}

// Exec implements container.Runtime.
func (r *Runtime) Exec(ctx context.Context, id container.ID, command []string, outputLimit int) ([]byte, error) {
	if err := r.enterFor(ctx, "Exec", id); err != nil {
		return nil, err
	}
	if len(command) == 0 {
		return nil, errEmptyCommand
	}
	r.mu.Lock()
	found, err := mustRun(r.findContainer(id))
	run := r.onExec
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}
	cut := func(output []byte) []byte { return output[:min(len(output), max(outputLimit, 0))] }
	if run != nil {
		output, err := run(ctx, id, command)
		return cut(output), err
	}

	result, err := interpret(command, nil, found.config.Env)
	if err != nil {
		result = outcome{output: []string{err.Error()}, code: exitCannotStart}
	}
	output := cut([]byte(strings.Join(append(result.output, ""), "\n")))
	if result.end == endNever {
		select {
		case <-ctx.Done():
			return output, ctx.Err()
		case <-found.exited:
			result.code = exitKilled
		}
	}
	if result.code != 0 {
		return output, &container.ExitError{Code: int(result.code), Output: output}
	}
	return output, nil
}
