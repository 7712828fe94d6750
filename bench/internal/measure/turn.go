package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"podagent/bench/internal/contender"
	"podagent/bench/internal/proc"
	"podagent/bench/internal/program"
	"podagent/bench/internal/results"
)

// patience bounds a step with so many pods, so that a fault ends it.
func patience(pods int) time.Duration { return time.Minute + time.Duration(pods)*3*time.Second }

// turn is the time in which one contender has pods.
type turn struct {
	*session
	contender.Contender
	// warmUp drops the samples, but not the failures.
	warmUp bool
	// size is set in the scaling.
	size int
	// leavePods is for the last turn of all, as the end of the namespaces is the quickest way to remove them.
	leavePods bool
	// earlier are the processes that are not its pods'.
	earlier proc.Processes
}

// takeTurn retires a contender that cannot be brought back to having no pods.
func (s *session) takeTurn(ctx context.Context, c contender.Contender, work func(*turn)) {
	entrant := s.run.Entrant(c.Name)
	if ctx.Err() != nil || entrant.Gap != (results.Gap{}) {
		return
	}
	t := &turn{session: s, Contender: c}
	err := t.begin(ctx)
	if err == nil {
		work(t)
		err = t.end(ctx)
	}
	if err != nil && ctx.Err() == nil {
		entrant.Gap = t.failure(err)
	}
}

func (t *turn) begin(ctx context.Context) (err error) {
	if sleeper, ok := t.Driver.(contender.Sleeper); ok {
		if err := sleeper.Wake(ctx); err != nil {
			return err
		}
	}
	t.earlier, err = proc.List()
	return err
}

func (t *turn) end(ctx context.Context) (err error) {
	if !t.leavePods {
		err = t.clear(ctx)
	}
	if sleeper, ok := t.Driver.(contender.Sleeper); ok {
		err = errors.Join(err, sleeper.Sleep())
	}
	return err
}

func (t *turn) clear(ctx context.Context) error {
	ctx, cancel := program.WithLimit(ctx, patience(max(t.Pods, t.size)))
	defer cancel()
	if err := t.Clear(ctx); err != nil {
		return fmt.Errorf("cannot remove its pods: %w", err)
	}
	return program.Poll(ctx, 50*time.Millisecond, func() error {
		left, err := t.census()
		if count := len(left.programs) + len(left.sandboxes); err == nil && count > 0 {
			return fmt.Errorf("%d processes of its pods are left", count)
		}
		return err
	})
}

func (t *turn) failure(err error) results.Gap {
	if t.Server != nil {
		err = t.Server.Explain(err)
	}
	program.Progress("%s failed: %v", t.Name.Title(), err)
	return results.Gap{Kind: results.Failed, Reason: err.Error()}
}

func (t *turn) key(metric results.Metric) results.Key {
	return results.Key{Metric: metric, Contender: t.Name, Size: t.size}
}

func (t *turn) record(metric results.Metric, values ...float64) {
	if !t.warmUp {
		t.run.Add(t.key(metric), values...)
	}
}

func (t *turn) unable(reason string, metrics ...results.Metric) {
	for _, metric := range metrics {
		t.run.Void(t.key(metric), results.Gap{Kind: results.Unable, Reason: reason})
	}
}

// step does work once the machine is quiet, and reports whether it succeeded.
// A failure voids the metrics, and work that has failed is not tried again.
func (t *turn) step(ctx context.Context, limit time.Duration, work func(context.Context) error, metrics ...results.Metric) bool {
	if slices.ContainsFunc(metrics, func(m results.Metric) bool { return t.run.Find(t.key(m)).Gap.Kind == results.Failed }) {
		return false
	}
	err := settle(ctx)
	if err == nil {
		limited, cancel := program.WithLimit(ctx, limit)
		defer cancel()
		err = work(limited)
	}
	if err != nil && ctx.Err() == nil {
		gap := t.failure(err)
		for _, metric := range metrics {
			t.run.Void(t.key(metric), gap)
		}
	}
	if err := t.save(); err != nil {
		program.Progress("cannot save the results so far: %v", err)
	}
	return err == nil
}

type timedWork func(context.Context) (time.Duration, error)

// timed is a step that gives one time.
func (t *turn) timed(ctx context.Context, metric results.Metric, pods int, work timedWork) bool {
	return t.step(ctx, patience(pods), func(ctx context.Context) error {
		length, err := work(ctx)
		if err == nil {
			t.record(metric, results.Milliseconds(length))
		}
		return err
	}, metric)
}

// settle waits for the after-work of the step before, whoever does it: until
// the run's processes have used under a tenth of a core twice running.
func settle(ctx context.Context) error {
	const window, mostWindows = 100 * time.Millisecond, 100
	before, err := proc.TotalCPUTime()
	for windows, quiet := 0, 0; err == nil && quiet < 2 && windows < mostWindows; windows++ {
		if err := program.Pause(ctx, window); err != nil {
			return err
		}
		var now time.Duration
		now, err = proc.TotalCPUTime()
		if quiet++; now-before > window/10 {
			quiet = 0
		}
		before = now
	}
	return err
}
