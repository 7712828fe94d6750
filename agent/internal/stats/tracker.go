package stats

import (
	"context"
	"sync"
	"time"

	"github.com/golang/glog"
	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/wakeup"
	"podagent/internal/common/backoff"
	"podagent/internal/common/safetext"
)

const (
	sampleInterval = time.Second
	// attention is how long after a query its subject is still sampled.
	attention = time.Minute
)

// subject is a container, a pod if that is all it names, or else the machine.
type subject struct {
	pod       types.UID
	container container.ID
	pid       int
}

func subjectOf(pod Pod, process Process) subject {
	return subject{pod: pod.UID, container: process.ID, pid: process.PID}
}

// tracker holds a series for each subject that has been asked for, and keeps
// those that are being scraped up to date.
type tracker struct {
	now  clock
	wake wakeup.Signal

	mu      sync.Mutex
	tracked map[subject]*series
}

func newTracker(now clock) *tracker {
	return &tracker{now: now, wake: wakeup.New(), tracked: map[subject]*series{}}
}

// ask returns a subject's series and notes that someone wants it.
func (t *tracker) ask(of subject, newMeter func() meter) *series {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.tracked[of]
	if entry == nil {
		entry = &series{now: t.now, lock: semaphore.NewWeighted(1), meter: newMeter()}
		t.tracked[of] = entry
	}
	entry.asked = t.now().elapsed
	t.wake.Raise()
	return entry
}

func (t *tracker) run(ctx context.Context, pods func() []Pod) {
	var sampling sync.WaitGroup
	defer sampling.Wait()
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.wake:
		}
		for busy := true; busy && backoff.Sleep(ctx, sampleInterval); {
			busy = t.round(ctx, index(pods()), &sampling)
		}
	}
}

// round drops the subjects that are gone and starts a sample of those that
// are wanted. It reports whether another round is needed.
func (t *tracker) round(ctx context.Context, existing map[subject]Pod, sampling *sync.WaitGroup) (busy bool) {
	now := t.now().elapsed
	t.mu.Lock()
	defer t.mu.Unlock()
	for of, entry := range t.tracked {
		pod, exists := existing[of]
		switch {
		case !exists:
			delete(t.tracked, of)
		case now-entry.asked <= attention:
			busy = true
			// One goroutine each, so that a slow runtime call holds up no other subject.
			sampling.Go(func() {
				if err := entry.extend(ctx, pod); err != nil {
					glog.V(2).Infof("Skipped a sample of %+v: %s", of, safetext.Line(err.Error()))
				}
			})
		case !entry.shrink():
			busy = true
		}
	}
	return busy
}

// index maps every subject that exists to its pod.
func index(pods []Pod) map[subject]Pod {
	existing := map[subject]Pod{{}: {}}
	for _, pod := range pods {
		existing[subject{pod: pod.UID}] = pod
		for _, process := range pod.processes() {
			existing[subjectOf(pod, process)] = pod
		}
	}
	return existing
}
