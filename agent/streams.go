package agent

import (
	"context"
	"io"

	"podagent/agent/container"
	"podagent/internal/errclass"
)

// ExecStream runs a command in a running container, as container.Streamer does.
func (a *Agent) ExecStream(ctx context.Context, pod *Pod, name string, command []string, streams container.Streams) error {
	id, err := pod.running(name)
	if err != nil {
		return err
	}
	return a.config.Runtime.ExecStream(ctx, id, command, streams)
}

// Attach joins streams to a running container, as container.Streamer does.
func (a *Agent) Attach(ctx context.Context, pod *Pod, name string, streams container.Streams) error {
	id, err := pod.running(name)
	if err != nil {
		return err
	}
	return a.config.Runtime.Attach(ctx, id, streams)
}

// PortForward joins stream to a TCP port of a pod, as container.Streamer does.
func (a *Agent) PortForward(ctx context.Context, pod *Pod, port int32, stream io.ReadWriter) error {
	sandbox := pod.observed.LiveSandbox().ID
	if sandbox == "" {
		return errclass.Errorf(container.ErrNotRunning, "pod %s/%s is not running: it is %s", pod.Namespace, pod.Name, pod.Object.Status.Phase)
	}
	return a.config.Runtime.PortForward(ctx, sandbox, port, stream)
}
