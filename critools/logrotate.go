package critools

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/golang/glog"
	"k8s.io/apimachinery/pkg/types"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/critools/internal/logfile"
	"podagent/internal/common/backoff"
	"podagent/internal/common/safetext"
)

const (
	logLimit = 10_000_000
	// Logs are measured this often, and more often while some need rotating.
	quietLogCheck = 10 * time.Second
	busyLogCheck  = time.Second
	// sweepEvery is for the logs of containers that someone else has removed.
	sweepEvery = time.Hour
)

func logRoot(owner string) string { return filepath.Join(owner, "logs") }

func logDir(owner string, pod types.UID) string { return filepath.Join(logRoot(owner), string(pod)) }

func logName(meta container.Meta, token string) string {
	return fmt.Sprintf("%s.%d.%s.log", meta.Name, meta.Attempt, token)
}

// logWriters returns a pod's containers by the paths of their logs.
func (r *Runtime) logWriters(ctx context.Context, pod types.UID) (map[string]*runtimeapi.Container, error) {
	members, err := r.listContainers(ctx, r.selector(pod))
	writers := map[string]*runtimeapi.Container{}
	for _, member := range members {
		who, _ := r.identify(member)
		writers[filepath.Join(logDir(r.options.Owner, pod), logName(who.Meta, member.GetAnnotations()[annotationRequest]))] = member
	}
	return writers, err
}

// sweepLogs deletes a pod's logs that have no container, which a runtime leaves.
// What it cannot delete now is left to a later sweep.
func (r *Runtime) sweepLogs(ctx context.Context, pod types.UID) {
	if !isFileName(string(pod)) {
		return
	}
	// A log is younger than its container, so the files are read first.
	dir := logDir(r.options.Owner, pod)
	logs := logfile.In(dir)
	writers, err := r.logWriters(ctx, pod)
	if err != nil {
		r.sweepDue.Store(true)
		return
	}
	for _, path := range logs {
		if writers[path] != nil {
			continue
		}
		if err := logfile.Remove(path); err != nil {
			glog.Warning(safetext.Line(fmt.Sprintf("Cannot delete a log: %v", err)))
		}
	}
	if len(writers) > 0 {
		return
	}
	// With a sandbox, a container may be on its way.
	if sandboxes, err := r.listSandboxes(ctx, r.selector(pod)); err != nil {
		r.sweepDue.Store(true)
	} else if len(sandboxes) == 0 {
		_ = os.Remove(dir)
	}
}

// manageLogs bounds the logs until ctx ends.
func (r *Runtime) manageLogs(ctx context.Context) {
	var swept, rotated time.Time
	var ended map[string]bool
	for wait := quietLogCheck; backoff.Sleep(ctx, wait); {
		var busy bool
		if ended, busy = r.rotateLogs(ctx, ended); busy {
			rotated = time.Now()
		}
		if wait = quietLogCheck; time.Since(rotated) < quietLogCheck {
			wait = busyLogCheck
		}
		if r.sweepDue.Swap(false) || time.Since(swept) > sweepEvery {
			swept = time.Now()
			pods, _ := os.ReadDir(logRoot(r.options.Owner))
			for _, pod := range pods {
				r.sweepLogs(ctx, types.UID(pod.Name()))
			}
		}
	}
}

// rotateLogs returns the logs that are too large but that nothing writes any
// more, so that the runtime is not asked about them again.
func (r *Runtime) rotateLogs(ctx context.Context, endedBefore map[string]bool) (ended map[string]bool, rotated bool) {
	ended = map[string]bool{}
	for _, path := range logfile.Due(logRoot(r.options.Owner), logLimit) {
		if ended[path] = endedBefore[path]; ended[path] {
			continue
		}
		running, err := r.rotate(ctx, path)
		if err != nil && ctx.Err() == nil {
			glog.Warning(safetext.Line(fmt.Sprintf("Cannot rotate the log %s: %v", path, err)))
		}
		ended[path], rotated = err == nil && !running, rotated || err == nil && running
	}
	return ended, rotated
}

// rotate leaves a log alone unless a running container writes it.
func (r *Runtime) rotate(ctx context.Context, path string) (running bool, err error) {
	writers, err := r.logWriters(ctx, types.UID(filepath.Base(filepath.Dir(path))))
	writer := writers[path]
	if containerState(writer.GetState()) != container.StateRunning {
		return false, err
	}
	return true, logfile.Rotate(path, func() error {
		_, err := r.runtime.ReopenContainerLog(ctx, &runtimeapi.ReopenContainerLogRequest{ContainerId: writer.GetId()})
		return err
	})
}
