// Package timing counts and times the agent's own work, under the kubelet's metric names.
package timing

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"podagent/agent/container"
	"podagent/internal/httpapi/promtext"
)

// Recorder is safe for concurrent use. The zero value has counted nothing.
type Recorder struct {
	Syncs, Starts, Relists promtext.Histogram

	calls [len(operations)]struct {
		ended, failed atomic.Uint64
		durations     promtext.Histogram
	}
}

// record is deferred, so it takes the address of the call's error.
func (r *Recorder) record(ctx context.Context, name string, began time.Time, err *error) {
	op := slices.IndexFunc(operations[:], func(op operation) bool { return op.name == name })
	calls := &r.calls[op]
	if operations[op].kind != session {
		calls.durations.Since(began)
	}
	calls.ended.Add(1)
	if *err != nil && isFailure(ctx, operations[op].kind, *err) {
		calls.failed.Add(1)
	}
}

// isFailure leaves out the errors that are answers, and the calls that the agent gave up.
func isFailure(ctx context.Context, kind callKind, err error) bool {
	_, exited := errors.AsType[*container.ExitError](err)
	switch {
	case exited, errors.Is(ctx.Err(), context.Canceled):
		return false
	case kind == change, errors.Is(err, container.ErrUnavailable):
		return true
	}
	return ctx.Err() == nil && !errors.Is(err, container.ErrNotFound) && !errors.Is(err, container.ErrNotRunning)
}

// Write adds all that has been counted.
func (r *Recorder) Write(w *promtext.Writer) {
	w.HistogramFamily("kubelet_pod_worker_duration_seconds", "Time of one pass of a pod's worker: observing, planning and beginning the steps.")
	w.Histogram(promtext.Label("operation_type", "sync"), &r.Syncs)
	w.HistogramFamily("kubelet_pod_start_duration_seconds", "Time from the agent first seeing a pod until it runs, with pulls and init containers.")
	w.Histogram(promtext.Labels{}, &r.Starts)
	w.HistogramFamily("kubelet_pleg_relist_duration_seconds", "Time of a full listing of the runtime.")
	w.Histogram(promtext.Labels{}, &r.Relists)

	var labels [len(operations)]promtext.Labels
	w.Family("kubelet_runtime_operations_total", promtext.Counter, "Calls to the container runtime that have ended.")
	for op := range operations {
		labels[op] = promtext.Label("operation_type", operations[op].name)
		w.Sample(labels[op], float64(r.calls[op].ended.Load()))
	}
	w.Family("kubelet_runtime_operations_errors_total", promtext.Counter, "Calls to the container runtime that failed.")
	for op := range operations {
		w.Sample(labels[op], float64(r.calls[op].failed.Load()))
	}
	w.HistogramFamily("kubelet_runtime_operations_duration_seconds", "Time of a call to the container runtime.")
	for op := range operations {
		if operations[op].kind != session && r.calls[op].ended.Load() > 0 {
			w.Histogram(labels[op], &r.calls[op].durations)
		}
	}
}
