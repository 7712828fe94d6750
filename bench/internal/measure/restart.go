package measure

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/bench/internal/program"
	"podagent/bench/internal/results"
)

// askEvery is short beside the target, and leaves the CPU to the server.
const askEvery = 10 * time.Millisecond

func (t *turn) restartServer(ctx context.Context) {
	if t.Server == nil {
		t.unable(noServer, results.Restart)
		return
	}
	program.Progress("restarts: %s", t.Name.Title())
	for range t.Repeats {
		t.timed(ctx, results.Restart, 0, func(ctx context.Context) (length time.Duration, err error) {
			if _, err := t.awaitServed(ctx); err != nil {
				return 0, err
			}
			err = t.undisturbed(t.Pods, func(census) error {
				killed := time.Now()
				t.Server.Kill()
				if err := t.Server.Launch(); err != nil {
					return err
				}
				served, err := t.awaitServed(ctx)
				if length = served.Sub(killed); err != nil {
					return err
				}
				// A container that it does not adopt would be replaced by now.
				return settle(ctx)
			})
			return length, err
		})
	}
}

// awaitServed returns the moment of the first reply that has every pod running and ready.
func (t *turn) awaitServed(ctx context.Context) (answered time.Time, err error) {
	err = t.Server.Await(ctx, askEvery, func() error {
		reply, err := t.Server.API.Get(ctx, "/pods")
		if answered = time.Now(); err != nil {
			return err
		}
		ready, err := countReady(reply)
		if err == nil && ready != t.Pods {
			return fmt.Errorf("%d pods are served as running and ready, not %d", ready, t.Pods)
		}
		return err
	})
	return answered, err
}

// countReady leaves out pods that have been restarted.
func countReady(podList []byte) (ready int, err error) {
	var list struct {
		Items []struct{ Status corev1.PodStatus }
	}
	err = json.Unmarshal(podList, &list)
	for _, p := range list.Items {
		containers := p.Status.ContainerStatuses
		if p.Status.Phase == corev1.PodRunning && len(containers) > 0 &&
			!slices.ContainsFunc(containers, func(c corev1.ContainerStatus) bool { return !c.Ready || c.RestartCount > 0 }) {
			ready++
		}
	}
	return ready, err
}
