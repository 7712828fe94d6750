package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/golang/glog"

	"podagent/agent/internal/pod/poddir"
	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/pod/worker"
	"podagent/internal/common/backoff"
	"podagent/internal/common/safetext"
)

const emptyTrashEvery = time.Hour

// neededImages returns the references and IDs of every image that must stay.
func (a *Agent) neededImages() ([]string, error) {
	var images []string
	err := a.sources.Load().Incomplete
	if !a.node.Checked() {
		err = errors.New("the runtime has not been listed yet")
	}
	now := a.pods.Each(func(w *worker.Worker) {
		report := w.Report()
		images = append(images, report.Images...)
		if report.Images == nil && report.Observation != status.Held {
			err = errors.New("not every pod has been looked at yet")
		}
		for _, run := range report.Observed.Runs {
			if !run.Gone {
				images = append(images, run.ImageID)
			}
		}
	})
	images = append(images, now.Images()...)
	slices.Sort(images)
	return slices.Compact(images), err
}

// emptyTrash deletes pod directories once whatever kept them has gone. Each had its event.
func (a *Agent) emptyTrash(ctx context.Context) {
	for running := true; running; running = backoff.Sleep(ctx, emptyTrashEvery) {
		if err := poddir.EmptyTrash(a.config.RootDir); err != nil {
			glog.V(1).Infof("Cannot empty the trash: %s", safetext.Line(err.Error()))
		}
	}
}
