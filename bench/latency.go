package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// settleFor lets the engine finish one step's after-work before the next is timed.
const settleFor = 500 * time.Millisecond

// runner is the agent or the floor. It has one timed pod at a time.
type runner interface {
	start(ctx context.Context, name string, args []string) error
	// supervise is called before a crash, and restart right after it is set off.
	supervise(ctx context.Context) (restart func() error, err error)
	remove(ctx context.Context, name string) error
}

// comparison holds milliseconds.
type comparison struct{ agent, floor samples }

func measureLatency(ctx context.Context, a *agent, f *floor, m *marks, rounds int) (start, crash comparison, err error) {
	const model = "model"
	if err := a.start(ctx, model, []string{"sleep"}); err != nil {
		return start, crash, err
	}
	if err := f.imitate(ctx, a.root, model); err != nil {
		return start, crash, err
	}
	sides := []struct {
		name         string
		runner       runner
		start, crash *samples
	}{{"agent", a, &start.agent, &crash.agent}, {"floor", f, &start.floor, &crash.floor}}

	// Round 0 warms up and does not count.
	for round := range rounds + 1 {
		progress("round %d of %d", round, rounds)
		for turn := range sides {
			side := sides[(round+turn)%len(sides)]
			name := fmt.Sprint(side.name, "-", round)
			started, restarted, err := timePod(ctx, side.runner, m, name)
			if err != nil {
				return start, crash, fmt.Errorf("cannot time %s: %w", name, err)
			}
			if round > 0 {
				side.start.addDuration(started)
				side.crash.addDuration(restarted)
			}
		}
	}
	return start, crash, a.remove(ctx, model)
}

// timePod takes a fresh pod through its start and its first crash, the only
// one that is restarted with no back-off.
func timePod(ctx context.Context, r runner, m *marks, name string) (start, crash time.Duration, err error) {
	up, trigger := name+".up", name+".crash"
	args := []string{
		"touch", marksMount + "/" + up, "--",
		"await", marksMount + "/" + trigger, "--",
		"rm", marksMount + "/" + trigger, "--",
		"exit", "1",
	}
	if err := pause(ctx, settleFor); err != nil {
		return 0, 0, err
	}
	asked := time.Now()
	if err := r.start(ctx, name, args); err != nil {
		return 0, 0, err
	}
	running, err := m.creation(ctx, up)
	if err != nil {
		return 0, 0, err
	}
	if crash, err = timeCrash(ctx, r, m, up, trigger); err != nil {
		return 0, 0, err
	}
	if err := pause(ctx, settleFor); err != nil {
		return 0, 0, err
	}
	return running.Sub(asked), crash, r.remove(ctx, name)
}

// timeCrash runs from one container's last instruction to the next one's first.
func timeCrash(ctx context.Context, r runner, m *marks, up, trigger string) (time.Duration, error) {
	restart, err := r.supervise(ctx)
	if err != nil {
		return 0, err
	}
	if err := os.Remove(filepath.Join(m.dir, up)); err != nil {
		return 0, err
	}
	if err := pause(ctx, settleFor); err != nil {
		return 0, err
	}
	if err := os.WriteFile(filepath.Join(m.dir, trigger), nil, 0o644); err != nil {
		return 0, err
	}
	if err := restart(); err != nil {
		return 0, err
	}
	crashed, err := m.removal(ctx, trigger)
	if err != nil {
		return 0, err
	}
	running, err := m.creation(ctx, up)
	return running.Sub(crashed), err
}
