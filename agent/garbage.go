package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/golang/glog"

	"podagent/agent/internal/poddir"
	"podagent/internal/backoff"
	"podagent/internal/safetext"
)

const emptyTrashEvery = time.Hour

// neededImages returns the references and IDs of every image that must stay.
func (a *Agent) neededImages() ([]string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	images, err := a.catalog.Images()
	if !a.monitor.checked() {
		err = errors.New("the runtime has not been listed yet")
	}
	a.fleet.each(func(m *member) {
		pinned, known := m.Images()
		images = append(images, pinned...)
		report := m.Report()
		if !known && report.Unsettled.Reason != reasonHeld {
			err = errors.New("not every pod has been looked at yet")
		}
		for _, run := range report.Observed.Runs {
			if !run.Gone {
				images = append(images, run.ImageID)
			}
		}
	})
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
