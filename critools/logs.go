package critools

import (
	"context"
	"errors"
	"fmt"
	"io"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/critools/internal/logfile"
)

// Logs implements container.Runtime.
func (r *Runtime) Logs(ctx context.Context, id container.ID, options container.LogOptions) (io.ReadCloser, error) {
	status, err := r.ownContainer(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("cannot read the log: %w", err)
	}
	log, err := logfile.Open(status.GetLogPath(), options)
	if err != nil {
		return nil, fmt.Errorf("cannot read the log: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	// This frees the copy below when nobody reads any more.
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		defer cancel()
		defer log.Close()
		writer.CloseWithError(log.Copy(ctx, writer, func() bool { return r.mayWrite(ctx, id) }))
	}()
	return logStream{reader, cancel}, nil
}

// mayWrite assumes so while the runtime is away, since its containers go on.
func (r *Runtime) mayWrite(ctx context.Context, id container.ID) bool {
	status, err := r.ownContainer(ctx, id)
	return !errors.Is(err, container.ErrNotFound) && status.GetState() != runtimeapi.ContainerState_CONTAINER_EXITED
}

type logStream struct {
	*io.PipeReader
	stop func()
}

func (l logStream) Close() error {
	defer l.stop()
	return l.PipeReader.Close()
}
