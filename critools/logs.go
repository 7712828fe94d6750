package critools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/golang/glog"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/critools/internal/logfile"
	"podagent/internal/safetext"
)

const (
	logLimit = 10_000_000
	// Logs are measured this often, and more often while some need rotating.
	quietLogCheck = 10 * time.Second
	busyLogCheck  = time.Second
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

// rotateLogs bounds the logs until ctx ends.
func (r *Runtime) rotateLogs(ctx context.Context) {
	// ended holds the logs that are due, and that nothing writes any more.
	ended := map[string]bool{}
	for busy := 0; ; busy-- {
		stillEnded := map[string]bool{}
		for _, path := range logfile.Due(filepath.Join(r.options.Owner, "logs"), logLimit) {
			if ended[path] {
				stillEnded[path] = true
				continue
			}
			running, err := r.rotate(ctx, path)
			if err != nil && ctx.Err() == nil {
				glog.Warning(safetext.Line(fmt.Sprintf("cannot rotate the log %s: %v", path, err)))
			}
			if stillEnded[path] = err == nil && !running; running && err == nil {
				busy = int(quietLogCheck / busyLogCheck)
			}
		}
		ended = stillEnded
		wait := quietLogCheck
		if busy > 0 {
			wait = busyLogCheck
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// rotate leaves a log alone unless a running container writes it.
func (r *Runtime) rotate(ctx context.Context, path string) (running bool, err error) {
	listing, err := r.runtime.ListContainers(ctx, &runtimeapi.ListContainersRequest{Filter: &runtimeapi.ContainerFilter{
		State:         &runtimeapi.ContainerStateValue{State: runtimeapi.ContainerState_CONTAINER_RUNNING},
		LabelSelector: map[string]string{"io.kubernetes.pod.uid": filepath.Base(filepath.Dir(path))},
	}})
	if err != nil {
		return false, err
	}
	for _, found := range listing.GetContainers() {
		status, err := r.ownContainer(ctx, container.ID(found.GetId()))
		if err != nil && !errors.Is(err, container.ErrNotFound) {
			return false, err
		}
		if status.GetLogPath() == path {
			return true, logfile.Rotate(path, func() error {
				_, err := r.runtime.ReopenContainerLog(ctx, &runtimeapi.ReopenContainerLogRequest{ContainerId: found.GetId()})
				return err
			})
		}
	}
	return false, nil
}
