package dockertools

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"

	"podagent/agent/container"
)

// Logs implements container.Runtime.
func (r *Runtime) Logs(ctx context.Context, id container.ID, options container.LogOptions) (io.ReadCloser, error) {
	found, err := r.inspect(ctx, roleContainer, id)
	if err != nil {
		return nil, failed(err, "read the log")
	}
	var body io.ReadCloser
	stop, err := r.engine.open(ctx, func(ctx context.Context, docker *client.Client) (err error) {
		body, err = docker.ContainerLogs(ctx, string(id), logsRequest(options))
		return err
	})
	if err != nil {
		return nil, failed(err, "read the log")
	}

	reader, writer := io.Pipe()
	// This frees the copy below when nobody reads any more.
	release := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		defer release()
		defer body.Close()
		var err error
		// A terminal has one stream, so its log comes without frames.
		if found.Config.Tty {
			_, err = io.Copy(writer, body)
		} else {
			_, err = stdcopy.StdCopy(writer, writer, body)
		}
		writer.CloseWithError(failed(r.engine.classify(ctx, err), "read the log"))
	}()
	return logStream{reader, stop}, nil
}

type logStream struct {
	*io.PipeReader
	stop func()
}

func (l logStream) Close() error {
	defer l.stop()
	return l.PipeReader.Close()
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
