package measure

import (
	"context"
	"os"
	"slices"
	"time"

	"podagent/bench/internal/contender"
	"podagent/bench/internal/proc"
	"podagent/bench/internal/program"
	"podagent/bench/internal/results"
	"podagent/bench/internal/scale"
)

// scaleOnDocker must come last, as it leaves its pods. Only the smallest size
// is repeated, which gives the spread.
func (s *session) scaleOnDocker(ctx context.Context) {
	i := slices.IndexFunc(s.contenders, func(c contender.Contender) bool { return c.Name == results.AgentOnDocker })
	if i < 0 || !s.has(scaling) {
		return
	}
	sizes := slices.Concat(slices.Repeat(s.Sizes[:1], s.LongRounds), s.Sizes[1:])
	for n, size := range sizes {
		s.takeTurn(ctx, s.contenders[i], func(t *turn) {
			program.Progress("%d pods on Docker", size)
			t.size, t.leavePods = size, n == len(sizes)-1
			t.atSize(ctx)
		})
	}
}

func (t *turn) atSize(ctx context.Context) {
	pods := t.sleepers(t.size)
	if !t.step(ctx, patience(0), t.freshServer, results.ScaleStart) ||
		!t.timed(ctx, results.ScaleStart, t.size, func(ctx context.Context) (time.Duration, error) { return t.timeStart(ctx, pods...) }) {
		return
	}
	t.step(ctx, patience(0), func(context.Context) error {
		return t.undisturbed(t.size, func(census) error { return t.recordReading(results.ScaleMemory)(proc.ResidentMiB(t.Server.PID())) })
	}, results.ScaleMemory)
	for i := range t.Repeats {
		t.timed(ctx, results.ScaleFileEdit, 1, func(ctx context.Context) (time.Duration, error) { return t.timeEdit(ctx, pods[i%len(pods)].Name) })
	}
}

// freshServer keeps the memory of earlier measures out of this one.
func (t *turn) freshServer(ctx context.Context) error {
	t.Server.Kill()
	if err := t.Server.Launch(); err != nil {
		return err
	}
	return t.Server.AwaitHealth(ctx)
}

func (s *session) scaleOnFake(ctx context.Context) {
	if !s.has(fake) {
		return
	}
	for round := 0; round < s.LongRounds && ctx.Err() == nil; round++ {
		program.Progress("the fake runtime, round %d of %d", round+1, s.LongRounds)
		for _, size := range rotated(s.FakeSizes, round) {
			t := &turn{session: s, Contender: contender.Contender{Name: results.AgentOnFake}, size: size}
			t.step(ctx, patience(size), t.onFake, results.ScaleStart, results.ScaleMemory, results.ScaleFileEdit, results.ScalePostedEdit)
		}
	}
}

func (t *turn) onFake(ctx context.Context) error {
	dir, err := os.MkdirTemp(t.dir, "fake")
	if err != nil {
		return err
	}
	point, err := scale.OnFake(ctx, dir, t.size, t.Repeats)
	if err != nil {
		return err
	}
	t.record(results.ScaleStart, results.Milliseconds(point.Start))
	t.record(results.ScaleMemory, float64(point.HeapBytes)/(1<<20))
	for metric, edits := range map[results.Metric][]time.Duration{results.ScaleFileEdit: point.FileEdits, results.ScalePostedEdit: point.PostedEdits} {
		for _, length := range edits {
			t.record(metric, results.Milliseconds(length))
		}
	}
	return nil
}
