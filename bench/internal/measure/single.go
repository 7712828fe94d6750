package measure

import (
	"context"
	"time"

	"podagent/bench/internal/contender"
	"podagent/bench/internal/program"
	"podagent/bench/internal/results"
)

func (s *session) singlePods(ctx context.Context) {
	if !s.has(start, post, crash, edit) {
		return
	}
	for round := 0; round <= s.Rounds && ctx.Err() == nil; round++ {
		program.Progress("single pods, round %d of %d", round, s.Rounds)
		for _, c := range rotated(s.contenders, round) {
			// Targets are set against podman.
			if c.Name != results.Podman && sitsOut(c.Name, round, s.Rounds) {
				continue
			}
			s.takeTurn(ctx, c, func(t *turn) {
				t.warmUp = round == 0
				t.singlePod(ctx)
			})
		}
	}
}

// singlePod takes a fresh pod, since only a first crash is restarted with no back-off.
func (t *turn) singlePod(ctx context.Context) {
	if agent, ok := t.Driver.(*contender.Agent); ok && t.has(post) {
		t.timed(ctx, results.Post, 1, func(ctx context.Context) (time.Duration, error) { return t.timePost(ctx, agent) })
	}
	p, trigger := t.crasher()
	if !t.has(start, crash, edit) || !t.timed(ctx, results.Start, 1, func(ctx context.Context) (time.Duration, error) { return t.timeStart(ctx, p) }) {
		return
	}
	if t.has(crash) {
		t.timed(ctx, results.Crash, 1, func(ctx context.Context) (time.Duration, error) { return t.timeCrash(ctx, p, trigger) })
	}
	if t.has(edit) {
		t.edit(ctx, p.Name)
	}
}

// edit tries again after a stall, which is noted apart.
func (t *turn) edit(ctx context.Context, name string) {
	const mostTries = 4
	for try, metric := 0, results.StalledEdit; try < mostTries && metric == results.StalledEdit; try++ {
		metric = results.Edit
		t.step(ctx, patience(1), func(ctx context.Context) error {
			length, err := t.timeEdit(ctx, name)
			if err == nil {
				metric = editMetric(t.Name, length)
				t.record(metric, results.Milliseconds(length))
			}
			return err
		}, results.Edit)
	}
}

// editMetric keeps a race in podman, which other machines may never meet, from flattering podagent.
func editMetric(who results.Contender, length time.Duration) results.Metric {
	const podmanStall = 3 * time.Second
	if who == results.Podman && length >= podmanStall {
		return results.StalledEdit
	}
	return results.Edit
}
