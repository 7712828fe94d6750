package worker

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/internal/plan"
)

// timeStart records how long the pod was pending, unless an earlier agent began it.
func (w *Worker) timeStart() {
	report := w.Report()
	runs := report.Observed.Runs
	if w.firstSeen.IsZero() || report.Unseen || len(runs) == 0 || report.Object.Status.Phase == corev1.PodPending {
		return
	}
	if !slices.ContainsFunc(runs, func(run plan.Run) bool { return run.CreatedAt.Before(w.firstSeen) }) {
		w.shared.Timing.Starts.Since(w.firstSeen)
	}
	w.firstSeen = time.Time{}
}
