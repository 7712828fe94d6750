package dockertools

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/events"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
	"golang.org/x/sys/unix"

	"podagent/agent/container"
	"podagent/internal/runtimes/capabilities"
	"podagent/internal/runtimes/outcome"
)

// shutdownSpread is the time that an engine which stops takes, by default, to signal all its containers.
const shutdownSpread = 15 * time.Second

var _ capabilities.InterruptionReporter = (*Runtime)(nil)

// Interrupted implements capabilities.InterruptionReporter. Docker stores nothing of a stop. Its recent
// events have the signal, until it restarts; and then the sandbox shows that it was signalled too.
func (r *Runtime) Interrupted(ctx context.Context, id container.ID) (bool, error) {
	interrupted, err := r.interrupted(ctx, id)
	return interrupted, outcome.Failed(outcome.IgnoreNotFound(err), "learn why the container exited")
}

func (r *Runtime) interrupted(ctx context.Context, id container.ID) (bool, error) {
	found, err := r.inspect(ctx, roleContainer, id)
	if err != nil {
		return false, err
	}
	if signalled, err := r.wasSent(ctx, id, found.Config.StopSignal); signalled {
		return true, nil
	} else if err != nil {
		// An engine that is stopping still answers on old connections, of a sandbox that it has yet to reach.
		r.engine.transport.CloseIdleConnections()
	}
	sandbox, err := r.inspect(ctx, roleSandbox, found.identity.Sandbox)
	if err != nil {
		return false, err
	}
	// The agent ends a sandbox with SIGKILL. Only a stop signal gives code 0.
	end := sandbox.status()
	return end.Reason == container.ReasonCompleted && end.FinishedAt.Sub(found.status().FinishedAt) < shutdownSpread, nil
}

// wasSent searches the events that the engine still has for a signal that asks the container to end.
func (r *Runtime) wasSent(ctx context.Context, id container.ID, stopSignal string) (bool, error) {
	options := events.ListOptions{
		Since: "1", Until: timestamp(time.Now()),
		Filters: filters.NewArgs(filters.Arg("container", string(id)), filters.Arg("event", string(events.ActionKill))),
	}
	return ask(ctx, r.engine, func(ctx context.Context, docker *client.Client) (bool, error) {
		messages, failure := docker.Events(ctx, options)
		for {
			select {
			case message := <-messages:
				if asksToEnd(message.Actor.Attributes["signal"], stopSignal) {
					return true, nil
				}
			case err := <-failure:
				// A connection that is cut before the reply gives a wrapped EOF.
				if errors.Is(err, io.EOF) && errors.Unwrap(err) == nil {
					return false, nil
				}
				return false, err
			}
		}
	})
}

// asksToEnd tells a stop from a signal such as HUP. An image may name any as its stop signal.
func asksToEnd(number, stopSignal string) bool {
	sent, _ := strconv.Atoi(number)
	numeric, _ := strconv.Atoi(stopSignal)
	own := cmp.Or(unix.Signal(numeric), unix.SignalNum("SIG"+strings.TrimPrefix(strings.ToUpper(stopSignal), "SIG")))
	const firstRealTime = 32
	switch signal := unix.Signal(sent); signal {
	case unix.SIGTERM, unix.SIGINT:
		return true
	default:
		// Real-time signals have no names here.
		return stopSignal != "" && (signal == own || own == 0 && sent >= firstRealTime)
	}
}
