package contender

import (
	"context"
	"time"

	"podagent/bench/internal/program"
)

// floorOwner labels what a floor makes, so that no agent takes notice.
const floorOwner = "floor"

// calls are the fewest calls of one runtime for each step. Their requests are
// copied from a pod of the agent's, so that the two cannot drift apart.
type calls interface {
	runSandbox(ctx context.Context, pod *floorPod) error
	runContainer(ctx context.Context, pod *floorPod) error
	stopContainer(ctx context.Context, pod *floorPod) error
	// watchExit returns a function that waits until the runtime knows that the container has ended.
	watchExit(ctx context.Context, pod *floorPod) (await func() error, err error)
	removeOwned(ctx context.Context, owner string) error
}

type floorPod struct {
	Pod
	sandboxID, containerID string
	// attempts counts its containers.
	attempts uint32
}

// floor does the agent's work on each pod one call after the other. It stores nothing and checks nothing.
type floor struct {
	width
	calls calls
	// first is the pod that is edited and healed.
	first *floorPod
}

func (f *floor) Start(ctx context.Context, pods ...Pod) (time.Time, error) {
	began := time.Now()
	return began, program.InParallel(ctx, f.workers(), len(pods), func(i int) error {
		pod := &floorPod{Pod: pods[i]}
		if i == 0 {
			f.first = pod
		}
		if err := f.calls.runSandbox(ctx, pod); err != nil {
			return err
		}
		return f.calls.runContainer(ctx, pod)
	})
}

func (f *floor) Edit(ctx context.Context, pod Pod) (time.Time, error) {
	began := time.Now()
	if err := f.calls.stopContainer(ctx, f.first); err != nil {
		return began, err
	}
	f.first.Pod = pod
	return began, f.calls.runContainer(ctx, f.first)
}

func (f *floor) Supervise(ctx context.Context) (heal func() error, err error) {
	await, err := f.calls.watchExit(ctx, f.first)
	return func() error {
		if err := await(); err != nil {
			return err
		}
		return f.calls.runContainer(ctx, f.first)
	}, err
}

func (f *floor) Clear(ctx context.Context) error { return f.calls.removeOwned(ctx, floorOwner) }
