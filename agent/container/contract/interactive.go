package contract

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"
	"testing/iotest"

	"podagent/agent/container"
)

const (
	echoPort = 7000
	// twoSizes is what a terminal runs for resizeTwice.
	twoSizes = "read -- tty -- await-size 91x17 -- await-size 40x50 -- warn last"
)

func (s *suite) wantExitError(what string, err error, code int) {
	s.Helper()
	if exit, ok := errors.AsType[*container.ExitError](err); !ok || exit.Code != code || len(exit.Output) > 0 {
		s.Errorf("%s: got %v, want exit code %d", what, err, code)
	}
}

// runInteractive starts the demo program with its input open.
func (s *suite) runInteractive(in pod, line string, once, tty bool) container.ID {
	s.Helper()
	config := s.config(in, strings.Fields(line)...)
	config.Stdin, config.StdinOnce, config.TTY = true, once, tty
	return s.start(in, config)
}

// runEcho starts a server that only the pod's own loopback reaches.
func (s *suite) runEcho(in pod) container.ID {
	s.Helper()
	id := s.run(in, "tcp-echo", "127.0.0.1:7000")
	s.awaitLog(id, "echoing\n")
	return id
}

func testExecStream(s *suite) {
	id := s.run(s.runPod("web"), "sleep")
	c := s.begin(s.execCall(id, "tty -- relay -- warn err -- echo end -- exit 3"), false)
	c.say("first")
	c.say("second")
	s.must(c.stdin.Close())
	s.wantExitError("after the end of input", c.end(), 3)
	s.equal("stdout", c.stdout.String(), "notty\nfirst\nsecond\nend\n")
	s.equal("stderr", c.stderr.String(), "err\n")

	binary := make([]byte, 1<<20)
	s.must(errorOf(rand.Read(binary)))
	output, err := s.ask(s.execCall(id, "relay"), string(binary))
	if err != nil || output != string(binary) {
		s.Errorf("%d bytes came back as %d others: %v", len(binary), len(output), err)
	}

	c = s.begin(s.execCall(id, "read"), false)
	c.say("input stays open")
	s.must(c.end())
	s.wantExitError("with no streams", s.execCall(id, "relay -- lines 20000 -- warn err -- exit 255")(s.ctx, container.Streams{}), 255)
	for _, command := range [][]string{nil, {missingProgram}} {
		if err := s.Runtime.ExecStream(s.ctx, id, command, container.Streams{}); err == nil || errors.Is(err, container.ErrUnavailable) {
			s.Errorf("running %q: %v", command, err)
		}
	}
}

func (c *session) resizeTwice() {
	c.s.Helper()
	c.sizes <- container.TerminalSize{Width: 91, Height: 17}
	c.await("\ntty\r\nsize 91x17\r\n")
	c.sizes <- container.TerminalSize{Width: 40, Height: 50}
	c.await("size 40x50\r\nlast\r\n")
	c.s.equal("stderr", c.stderr.String(), "")
}

func testExecTerminal(s *suite) {
	c := s.begin(s.execCall(s.run(s.runPod("web"), "sleep"), twoSizes+" -- exit 4"), true)
	c.say("hello")
	// The end of input must not cost the rest of the output.
	s.must(c.stdin.Close())
	c.resizeTwice()
	s.wantExitError("on a terminal", c.end(), 4)
}

func testAttach(s *suite) {
	web := s.runPod("web")
	id := s.runInteractive(web, "relay -- warn err -- echo end -- exit 5", true, false)
	// The container's want of a terminal overrules the caller.
	c := s.begin(s.attachCall(id), true)
	c.say("hello")
	s.must(c.stdin.Close())
	s.must(c.end())
	s.equal("stdout", c.stdout.String(), "hello\nend\n")
	s.equal("stderr", c.stderr.String(), "err\n")
	s.equal("exit code", s.awaitExit(id).ExitCode, int32(5))

	id = s.runInteractive(web, "relay", false, false)
	c = s.begin(s.attachCall(id), false)
	c.say("first")
	s.must(c.stdin.Close())
	s.must(c.end())
	c = s.begin(s.attachCall(id), false)
	c.say("second")
	s.must(s.Runtime.KillContainer(s.ctx, id, 0))
	s.must(c.end())
	s.equal("stdout of a later caller", c.stdout.String(), "second\n")
}

func testAttachTerminal(s *suite) {
	web := s.runPod("web")
	for _, asked := range []bool{true, false} {
		c := s.begin(s.attachCall(s.runInteractive(web, twoSizes, false, true)), asked)
		c.say("hello")
		c.resizeTwice()
		s.must(c.end())
	}
}

func testPortForward(s *suite) {
	web := s.runPod("web")
	s.runEcho(web)
	first, second := s.begin(s.portCall(web.sandbox, echoPort), false), s.begin(s.portCall(web.sandbox, echoPort), false)
	first.say("one")
	second.say("two")
	s.must(errorOf(io.WriteString(first.stdin, "quit\n")))
	s.must(first.end())
	s.equal("closed by the pod", first.stdout.String(), "one\nbye\n")

	s.must(errorOf(io.WriteString(second.stdin, "three\n")))
	s.must(second.stdin.Close())
	s.must(second.end())
	want := "two\nthree\nbye\n"
	if s.HidesHalfClose {
		want = "two\nthree\n"
	}
	s.equal("half-closed by the caller", second.stdout.String(), want)

	for port, text := range map[int32]string{echoPort + 1: "refused", 0: "65535", 1<<16 + echoPort: "65535"} {
		err := s.begin(s.portCall(web.sandbox, port), false).end()
		if err == nil || errors.Is(err, container.ErrUnavailable) || !strings.Contains(err.Error(), text) {
			s.Errorf("port %d: got %v, want %q", port, err, text)
		}
	}
	if output, err := s.ask(s.portCall(s.runPod("other").sandbox, echoPort), "quit\n"); err == nil {
		s.Errorf("another pod's server said %q", output)
	}
}

func testBrokenStreams(s *suite) {
	web := s.runPod("web")
	server, shell := s.runEcho(web), s.runInteractive(web, "relay", false, false)
	broken := errors.New("the caller's stream broke")
	for name, call := range map[string]streamCall{"exec": s.execCall(server, "relay -- sleep"), "attach": s.attachCall(shell), "port": s.portCall(web.sandbox, echoPort)} {
		c := s.begin(call, false)
		c.say("hello")
		if c.goroutines() == 0 {
			s.Errorf("%s: its goroutines cannot be told", name)
		}
		c.cancel()
		s.wantError(name+" cancelled", c.end(), context.Canceled)

		s.wantError(name+" with broken input", call(s.ctx, container.Streams{Stdin: iotest.ErrReader(broken), Stdout: io.Discard}), broken)

		reader, writer := io.Pipe()
		reader.CloseWithError(broken)
		c = s.begin(func(ctx context.Context, streams container.Streams) error {
			streams.Stdout = writer
			return call(ctx, streams)
		}, false)
		s.must(errorOf(io.WriteString(c.stdin, "hello\n")))
		s.wantError(name+" with broken output", c.end(), broken)
	}
	s.wantPods("", web.listed(running(server), running(shell)))
}

func testStoppedStreams(s *suite) {
	web := s.runPod("web")
	id, unstarted := s.run(web, "sleep"), s.create(web, s.config(web, "sleep"))
	c := s.begin(s.execCall(id, "relay"), false)
	c.say("hello")
	s.must(s.Runtime.KillContainer(s.ctx, id, 0))
	err := c.end()
	if _, killed := errors.AsType[*container.ExitError](err); !killed {
		s.wantError("a command whose container ends", err, container.ErrNotRunning)
	}
	for _, id := range []container.ID{id, unstarted} {
		s.wantError("ExecStream", errorOf(s.ask(s.execCall(id, "env"), "")), container.ErrNotRunning)
		s.wantError("Attach", errorOf(s.ask(s.attachCall(id), "")), container.ErrNotRunning)
	}
	s.must(s.Runtime.KillPod(s.ctx, web.sandbox))
	s.wantError("PortForward", errorOf(s.ask(s.portCall(web.sandbox, echoPort), "")), container.ErrNotRunning)
}
