package dockertools

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"podagent/agent/container"
	"podagent/internal/runtimes/outcome"
	"podagent/internal/runtimes/relay"
)

// Logs implements container.Runtime.
func (r *Runtime) Logs(ctx context.Context, id container.ID, options container.LogOptions) (io.ReadCloser, error) {
	found, err := r.inspect(ctx, roleContainer, id)
	if err != nil {
		return nil, outcome.Failed(err, "read the log")
	}
	var body io.ReadCloser
	stop, err := r.engine.open(ctx, func(ctx context.Context, docker *client.Client) (err error) {
		body, err = docker.ContainerLogs(ctx, string(id), logsRequest(options))
		return err
	})
	if err != nil {
		return nil, outcome.Failed(err, "read the log")
	}
	return relay.Pipe(ctx, func(ctx context.Context, to io.Writer) error {
		// The end of Pipe's context breaks off a read that waits for the engine.
		context.AfterFunc(ctx, stop)
		defer body.Close()
		return outcome.Failed(r.engine.classify(ctx, demultiplex(to, to, body, found.Config.Tty)), "read the log")
	}), nil
}

func logsRequest(options container.LogOptions) dockercontainer.LogsOptions {
	request := dockercontainer.LogsOptions{
		ShowStdout: true,
		ShowStderr: true,
		Follow:     options.Follow,
		Timestamps: options.Timestamps,
		Tail:       "all",
	}
	if options.Tail != nil {
		request.Tail = strconv.Itoa(max(*options.Tail, 0))
	}
	if options.Since.Unix() > 0 {
		request.Since = timestamp(options.Since)
	}
	return request
}

func timestamp(t time.Time) string {
	return fmt.Sprintf("%d.%09d", t.Unix(), t.Nanosecond())
}
