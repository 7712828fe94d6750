package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	"k8s.io/streaming/pkg/httpstream/wsstream"
	utilexec "k8s.io/utils/exec"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/internal/httpapi/serving"
)

// process runs a command or joins a container, on a client's streams.
type process func(context.Context, container.Streams) error

func (v *View) exec(r *request) error {
	command := r.query["command"]
	if len(command) == 0 || command[0] == "" {
		return badRequestf("the command is missing: give one command parameter for each of its words")
	}
	return v.serveProcess(r, func(ctx context.Context, pod *agent.Pod, name string, streams container.Streams) error {
		return v.agent.ExecStream(ctx, pod, name, command, streams)
	})
}

func (v *View) attach(r *request) error { return v.serveProcess(r, v.agent.Attach) }

func (v *View) serveProcess(r *request, start func(context.Context, *agent.Pod, string, container.Streams) error) error {
	pod, name, err := v.liveContainer(r)
	if err != nil {
		return err
	}
	if err := checkRunning(pod.Object, name); err != nil {
		return err
	}
	wanted := remotecommand.Options{Stdin: r.flag("stdin"), Stdout: r.flag("stdout"), TTY: r.flag("tty")}
	// A terminal has one output.
	wanted.Stderr = r.flag("stderr") && !wanted.TTY
	if !wanted.Stdin && !wanted.Stdout && !wanted.Stderr {
		return badRequestf("no stream is asked for: set stdin, stdout or stderr to true")
	}
	var ending sync.WaitGroup
	defer ending.Wait()
	run := process(func(ctx context.Context, streams container.Streams) error { return start(ctx, pod, name, streams) }).cancellable(&ending)
	return r.upgraded(func(w http.ResponseWriter, raw *http.Request) {
		if offers(raw, remotecommand.StreamProtocolV5Name) {
			run.serveV5(w, raw, wanted)
			return
		}
		// On the wire, attach is an exec that never has an exit code.
		remotecommand.ServeExec(w, raw, run, pod.Name, string(pod.UID), name, nil, &wanted,
			noIdleTimeout, remotecommand.DefaultStreamCreationTimeout, remotecommand.SupportedStreamingProtocols)
	})
}

// cancellable returns as soon as its context ends, and leaves the killing of the
// command to ending. That can take longer than a client has to be told why.
func (p process) cancellable(ending *sync.WaitGroup) process {
	return func(ctx context.Context, streams container.Streams) error {
		result := make(chan error, 1)
		ending.Go(func() {
			// The request's own recovery does not reach this goroutine.
			result <- serving.Recovering("a command's streams", func() error { return p(ctx, streams) })
		})
		select {
		case err := <-result:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// ExecInContainer makes a process a remotecommand.Executor.
func (p process) ExecInContainer(ctx context.Context, _, _, _ string, _ []string, stdin io.Reader, stdout, stderr io.WriteCloser, tty bool, sizes <-chan remotecommand.TerminalSize, _ time.Duration) error {
	err := p.run(ctx, container.Streams{Stdin: stdin, Stdout: stdout, Stderr: stderr, TTY: tty}, func() (remotecommand.TerminalSize, bool) {
		select {
		case size, open := <-sizes:
			return size, open
		case <-ctx.Done():
			return remotecommand.TerminalSize{}, false
		}
	})
	if exit, ok := errors.AsType[*container.ExitError](err); ok {
		return utilexec.CodeExitError{Err: err, Code: exit.Code}
	}
	return err
}

// run keeps only the latest size, since one that waited to be read would hold up the input.
func (p process) run(ctx context.Context, streams container.Streams, nextSize func() (remotecommand.TerminalSize, bool)) error {
	latest := make(chan container.TerminalSize, 1)
	go func() {
		defer close(latest)
		for size, more := nextSize(); more; size, more = nextSize() {
			select {
			case <-latest:
			default:
			}
			latest <- container.TerminalSize(size)
		}
	}()
	streams.Resize = latest
	if streams.Stdin != nil {
		streams.Stdin = clientInput{ctx, streams.Stdin}
	}
	err := p(ctx, streams)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// clientInput tells a lost client from the end of its input, on which a
// command would act as if it had been given all.
type clientInput struct {
	ctx  context.Context
	from io.Reader
}

func (in clientInput) Read(p []byte) (int, error) {
	n, err := in.from.Read(p)
	if err != nil && in.ctx.Err() != nil {
		err = context.Cause(in.ctx)
	}
	return n, err
}

// serveV5 speaks the WebSocket protocol of today's kubectl, the first that can
// end the input alone. The library's server stops at v4.
func (p process) serveV5(w http.ResponseWriter, r *http.Request, wanted remotecommand.Options) {
	when := func(asked bool, kind wsstream.ChannelType) wsstream.ChannelType {
		if asked {
			return kind
		}
		return wsstream.IgnoreChannel
	}
	conn := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{
		remotecommand.StreamProtocolV5Name: {Binary: true, Channels: []wsstream.ChannelType{
			remotecommand.StreamStdIn:  when(wanted.Stdin, wsstream.ReadChannel),
			remotecommand.StreamStdOut: when(wanted.Stdout, wsstream.WriteChannel),
			remotecommand.StreamStdErr: when(wanted.Stderr, wsstream.WriteChannel),
			remotecommand.StreamErr:    wsstream.WriteChannel,
			remotecommand.StreamResize: when(wanted.TTY, wsstream.ReadChannel),
		}},
	})
	_, channels, err := conn.Open(w, r)
	if err != nil {
		// The library has refused the handshake.
		return
	}
	defer func() { _ = conn.Close() }()
	streams := container.Streams{Stdout: channels[remotecommand.StreamStdOut], Stderr: channels[remotecommand.StreamStdErr], TTY: wanted.TTY}
	if wanted.Stdin {
		streams.Stdin = channels[remotecommand.StreamStdIn]
	}
	sizes := json.NewDecoder(channels[remotecommand.StreamResize])
	err = p.run(r.Context(), streams, func() (size remotecommand.TerminalSize, more bool) {
		more = sizes.Decode(&size) == nil
		return size, more
	})
	// A client that has gone cannot be told.
	_ = json.NewEncoder(channels[remotecommand.StreamErr]).Encode(exitStatus(err))
}

func exitStatus(err error) *metav1.Status {
	if err == nil {
		return &metav1.Status{Status: metav1.StatusSuccess}
	}
	status := statusOf(err, http.StatusInternalServerError)
	if exit, ok := errors.AsType[*container.ExitError](err); ok {
		status.Code, status.Reason = 0, remotecommand.NonZeroExitCodeReason
		status.Details = &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: remotecommand.ExitCodeCauseType, Message: strconv.Itoa(exit.Code)}}}
	}
	return status
}
