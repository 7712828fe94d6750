package critools

import (
	"context"
	"errors"
	"fmt"
	"io"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/critools/internal/logfile"
	"podagent/internal/runtimes/relay"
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
	return relay.Pipe(ctx, func(ctx context.Context, to io.Writer) error {
		defer log.Close()
		return log.Copy(ctx, to, func() bool { return r.mayWrite(ctx, id) })
	}), nil
}

// mayWrite assumes so while the runtime is away, since its containers go on.
func (r *Runtime) mayWrite(ctx context.Context, id container.ID) bool {
	status, err := r.ownContainer(ctx, id)
	return !errors.Is(err, container.ErrNotFound) && status.GetState() != runtimeapi.ContainerState_CONTAINER_EXITED
}
