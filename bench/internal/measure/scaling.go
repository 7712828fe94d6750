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
// is repeated, which gives the spread. The floor shows what growth is the engine's.
func (s *session) scaleOnDocker(ctx context.Context) {
	if !s.has(scaling) {
		return
	}
	var taking []contender.Contender
	for _, name := range []results.Contender{results.DockerFloor, results.AgentOnDocker} {
		if i := slices.IndexFunc(s.contenders, func(c contender.Contender) bool { return c.Name == name }); i >= 0 {
			taking = append(taking, s.contenders[i])
			if !s.has(burst) {
				s.warmUpCrowd(ctx, s.contenders[i])
			}
		}
	}
	sizes := slices.Concat(slices.Repeat(s.Sizes[:1], s.LongRounds), s.Sizes[1:])
	for n, size := range sizes {
		for i, c := range taking {
			s.takeTurn(ctx, c, func(t *turn) {
				program.Progress("scaling, %d pods: %s", size, c.Name.Title())
				t.size, t.leavePods = size, n == len(sizes)-1 && i == len(taking)-1
				t.atSize(ctx)
			})
		}
	}
}

func (t *turn) atSize(ctx context.Context) {
	if t.Server != nil && !t.step(ctx, patience(0), t.freshServer, results.ScaleStart) {
		return
	}
	pods := t.sleepers(t.size)
	start := func(ctx context.Context) (time.Duration, error) { return t.timeStart(ctx, pods...) }
	if !t.timed(ctx, results.ScaleStart, t.size, t.withServerCPU(results.ScaleStartCPU, start)) {
		return
	}
	if t.Server != nil {
		t.step(ctx, patience(0), t.weighAtSize, results.ScaleMemory)
	}
	edit := func(ctx context.Context) (time.Duration, error) { return t.timeEdit(ctx, pods[0].Name) }
	for range t.Repeats {
		t.timed(ctx, results.ScaleFileEdit, 1, t.withServerCPU(results.ScaleEditCPU, edit))
	}
}

// weighAtSize takes the peak, since what is resident depends on whether the agent has come to rest.
func (t *turn) weighAtSize(context.Context) error {
	return t.undisturbed(t.size, func(census) error { return t.recordReading(results.ScaleMemory)(proc.PeakMiB(t.footprint()...)) })
}

// withServerCPU also records the CPU time that the server, if there is one, uses during work.
func (t *turn) withServerCPU(metric results.Metric, work timedWork) timedWork {
	if t.Server == nil {
		return work
	}
	return func(ctx context.Context) (time.Duration, error) {
		m := startMeter(t.Server.PID())
		length, err := work(ctx)
		if err != nil {
			return 0, err
		}
		used, err := m.cpuTime()
		return length, t.recordReading(metric)(results.Milliseconds(used), err)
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
