package contract

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"podagent/agent/container"
)

func testLogs(s *suite) {
	web := s.runPod("web")
	id, mixed := s.run(web, "lines", "3"), s.run(web, "echo", "out", "--", "warn", "err")
	status := s.awaitExit(id)
	s.awaitExit(mixed)

	const all = "line 1\nline 2\nline 3\n"
	s.equal("all", s.logs(id, container.LogOptions{}), all)
	s.equal("followed after the exit", s.logs(id, container.LogOptions{Follow: true}), all)
	s.equal("tail 2", s.logs(id, container.LogOptions{Tail: new(2)}), "line 2\nline 3\n")
	s.equal("tail 0", s.logs(id, container.LogOptions{Tail: new(0)}), "")
	s.equal("since before", s.logs(id, container.LogOptions{Since: status.CreatedAt}), all)
	s.equal("since after", s.logs(id, container.LogOptions{Since: time.Now().Add(time.Second)}), "")
	s.equal("both streams", slices.Sorted(strings.Lines(s.logs(mixed, container.LogOptions{}))), []string{"err\n", "out\n"})

	stamp, text, _ := strings.Cut(s.logs(id, container.LogOptions{Timestamps: true, Tail: new(1)}), " ")
	s.must(errorOf(time.Parse(time.RFC3339Nano, stamp)))
	s.equal("the text after a timestamp", text, "line 3\n")
}

func testFollowedLogs(s *suite) {
	id := s.runReady(s.runPod("web"))
	// follow ends a stream that has caught up, and returns how its read ended.
	follow := func(ctx context.Context, end func(io.Closer) error) error {
		stream, err := s.Runtime.Logs(ctx, id, container.LogOptions{Follow: true})
		s.must(err)
		defer stream.Close()
		s.must(errorOf(io.ReadFull(stream, make([]byte, len("ready\n")))))
		result := make(chan error, 1)
		go func() { result <- errorOf(io.ReadAll(stream)) }()
		s.must(end(stream))
		return <-result
	}

	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	s.wantError("after the context's end", follow(ctx, func(io.Closer) error { cancel(); return nil }), context.Canceled)
	if err := follow(s.ctx, io.Closer.Close); err == nil || s.ctx.Err() != nil {
		s.Errorf("Close did not interrupt the read: %v", err)
	}
	s.must(follow(s.ctx, func(io.Closer) error { return s.Runtime.KillContainer(s.ctx, id, 0) }))
}

func testExec(s *suite) {
	web := s.runPod("web")
	config := s.config(web, "sleep")
	config.Env = []container.EnvVar{{Name: "GREETING", Value: "a=b c"}, {Name: "EMPTY"}}
	id := s.start(web, config)
	demo := func(ctx context.Context, limit int, args ...string) (string, error) {
		output, err := s.Runtime.Exec(ctx, id, append([]string{"/demo"}, args...), limit)
		return string(output), err
	}

	output, err := demo(s.ctx, 4096, "env")
	s.must(err)
	if !strings.Contains(output, "GREETING=a=b c\n") || !strings.Contains(output, "EMPTY=\n") {
		s.Errorf("environment: %q", output)
	}
	output, err = demo(s.ctx, 10, "lines", "50000")
	s.must(err)
	s.equal("limited output", output, "line 1\nlin")

	output, err = demo(s.ctx, 4096, "warn", "oops", "--", "exit", "3")
	exit, _ := errors.AsType[*container.ExitError](err)
	s.equal("failure", exit, &container.ExitError{Code: 3, Output: []byte("oops\n")})
	s.equal("output of a failure", output, "oops\n")
	if _, err = s.Runtime.Exec(s.ctx, id, []string{missingProgram}, 4096); !errors.As(err, &exit) {
		s.Errorf("a missing program: %v", err)
	}
	if _, err = s.Runtime.Exec(s.ctx, id, nil, 4096); err == nil {
		s.Error("an empty command succeeded")
	}

	ctx, cancel := context.WithTimeout(s.ctx, 300*time.Millisecond)
	defer cancel()
	s.wantError("out of time", errorOf(demo(ctx, 4096, "sleep")), context.DeadlineExceeded)
	s.equal("state after a command was killed", s.status(id).State, container.StateRunning)

	s.must(s.Runtime.KillContainer(s.ctx, id, 0))
	s.wantError("in an exited container", errorOf(demo(s.ctx, 4096, "env")), container.ErrNotRunning)
}

func testEvents(s *suite) {
	s.runPod("earlier")
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	stream, err := s.Runtime.Events(ctx)
	s.must(err)
	next := func(in pod, id container.ID) {
		s.Helper()
		event, err := stream.Next()
		s.must(err)
		s.equal("event", event, container.Event{Pod: in.UID, ID: id})
	}

	s.asOther().runPod("theirs")
	web := s.runPod("web")
	next(web, web.sandbox)
	id := s.run(web, "sleep")
	next(web, id)
	s.must(errorOf(s.Runtime.Exec(s.ctx, id, []string{"/demo", "echo"}, 0)))

	// What an event announces must show in a listing made straight after it.
	brief := s.create(web, s.config(web, "exit", "1"))
	s.must(s.Runtime.StartContainer(s.ctx, brief))
	next(web, brief)
	next(web, brief)
	s.wantPods(web.UID, web.listed(running(id), exited(brief)))

	s.must(s.Runtime.RemoveContainer(s.ctx, brief))
	next(web, brief)
	s.wantPods(web.UID, web.listed(running(id)))

	cancel()
	s.wantError("after the context's end", errorOf(stream.Next()), context.Canceled)
	s.wantError("once more", errorOf(stream.Next()), context.Canceled)
}
