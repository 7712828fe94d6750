package reset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/network/ports"
	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/worker"
	"podagent/agent/internal/store"
	"podagent/agent/internal/system"
)

// longestWait bounds how long pods wait for others, so that one with hours of
// grace does not use up the time that the machine gives them all.
const longestWait = 90 * time.Second

// stopper stops pods, and collects what goes wrong.
type stopper struct {
	// verb and done name the job, as "remove" and "removed".
	verb, done string
	stops      sync.WaitGroup

	mu     sync.Mutex
	output func(string)
	err    error
}

// member is one pod to stop.
type member struct {
	*worker.Offline
	container.Pod
	standing
}

func isRunning(one container.Summary) bool { return one.State == container.StateRunning }

func stopInOrder(ctx context.Context, runtime container.Runtime, rootDir string, pods []container.Pod, cause plan.Cause, say func(string)) error {
	s := stopper{verb: "remove", done: "removed", output: say}
	if cause == plan.CauseShutdown {
		s.verb, s.done = "stop", "stopped"
	}
	var working, rest []*member
	for _, pod := range pods {
		offline, err := worker.NewOffline(runtime, rootDir, pod.PodIdentity, worker.OfflineConfig{Cause: cause, Lender: store.Path(rootDir), Warn: func(problem error) {
			s.say(fmt.Sprintf("warning: %s: %v", ports.Describe(pod.PodIdentity), problem))
		}})
		switch {
		case err != nil:
			s.finish(pod, err)
		case slices.ContainsFunc(pod.Containers, isRunning) && !system.Owns(pod.PodIdentity):
			working = append(working, &member{Offline: offline, Pod: pod})
		default:
			rest = append(rest, &member{Offline: offline, Pod: pod})
		}
	}
	// An agent that has the store open only ever clears away pods that are dead.
	if len(working) > 0 {
		if err := survey(ctx, runtime, rootDir, working); err != nil {
			s.say("warning: the pods may stop out of order: " + err.Error())
		}
	}
	for _, wave := range waves(working) {
		s.stopWave(ctx, wave)
	}
	s.stops.Wait()
	// The DNS server is among these, and serves to the last.
	for _, m := range rest {
		s.stops.Go(func() { s.finish(m.Pod, m.Stop(ctx)) })
	}
	s.stops.Wait()
	return s.err
}

// stopWave signals no container until all hooks have ended, so that a hook finds its peers.
func (s *stopper) stopWave(ctx context.Context, wave []*member) {
	hooksOver, stopsOver := make(chan struct{}, len(wave)), make(chan struct{}, len(wave))
	signal := make(chan struct{})
	for _, m := range wave {
		s.stops.Go(func() {
			// If this fails, Stop tries again and says why.
			_ = m.RunHooks(ctx)
			hooksOver <- struct{}{}
			<-signal
			s.finish(m.Pod, m.Stop(ctx))
			stopsOver <- struct{}{}
		})
	}
	awaitAll(hooksOver)
	close(signal)
	awaitAll(stopsOver)
}

// awaitAll takes as many as fit in over, for at most longestWait.
func awaitAll(over <-chan struct{}) {
	limit := time.After(longestWait)
	for range cap(over) {
		select {
		case <-over:
		case <-limit:
			return
		}
	}
}

func (s *stopper) say(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.output(line)
}

func (s *stopper) finish(pod container.Pod, failure error) {
	name := ports.Describe(pod.PodIdentity)
	if failure == nil && system.Owns(pod.PodIdentity) {
		return
	}
	if failure == nil {
		s.say(s.done + " " + name)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = errors.Join(s.err, fmt.Errorf("cannot %s %s: %w", s.verb, name, failure))
}
