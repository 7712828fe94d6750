package measure

import (
	"context"
	"runtime"
	"slices"
	"time"

	"podagent/bench/internal/contender"
	"podagent/bench/internal/program"
	"podagent/bench/internal/results"
)

const warmUpPods = 5

// crowds times the start of many pods. The last round's pods stay for the measures that need them.
func (s *session) crowds(ctx context.Context) {
	rounds := 1
	if s.has(burst) {
		rounds = s.LongRounds
		for _, c := range s.contenders {
			s.warmUpCrowd(ctx, c)
		}
	}
	for round := 1; round <= rounds; round++ {
		for _, c := range rotated(s.contenders, round) {
			stay := round == rounds && s.needsCrowd(c)
			// A target is set against Compose.
			if !stay && !s.has(burst) || c.Name != results.Compose && sitsOut(c.Name, round, rounds) {
				continue
			}
			s.takeTurn(ctx, c, func(t *turn) {
				program.Progress("%d pods, round %d of %d: %s", s.Pods, round, rounds, c.Name.Title())
				pods := t.sleepers(s.Pods)
				t.warmUp = !s.has(burst)
				started := t.timed(ctx, results.Burst, s.Pods, func(ctx context.Context) (time.Duration, error) { return t.timeStart(ctx, pods...) })
				if t.warmUp = false; started && stay {
					t.withCrowd(ctx, pods)
				}
			})
		}
	}
}

func (s *session) needsCrowd(c contender.Contender) bool {
	_, isAgent := c.Driver.(*contender.Agent)
	return s.has(idle) && !c.Name.IsFloor() || s.has(stats, restart) && c.Server != nil || s.has(podInfo) && isAgent
}

func (t *turn) withCrowd(ctx context.Context, pods []pod) {
	if t.has(idle) {
		t.watchIdle(ctx)
	}
	if t.has(stats) {
		t.scrapeStats(ctx)
	}
	if agent, ok := t.Driver.(*contender.Agent); ok && t.has(podInfo) {
		t.loadPodInfo(ctx, agent, pods)
	}
	if t.has(restart) {
		t.restartServer(ctx)
	}
}

// warmUpCrowd also finds the best width for a contender that needs one, on half the pods.
func (s *session) warmUpCrowd(ctx context.Context, c contender.Contender) {
	parallel, ok := c.Driver.(contender.Parallel)
	if !ok {
		s.tryCrowd(ctx, c, min(warmUpPods, s.Pods))
		return
	}
	best, shortest := 1, time.Duration(0)
	for _, width := range widths(runtime.NumCPU(), s.Pods) {
		parallel.SetWidth(width)
		length, ok := s.tryCrowd(ctx, c, (s.Pods+1)/2)
		if !ok {
			continue
		}
		program.Progress("%s, %d at a time: %v for %d pods", c.Name.Title(), width, length.Round(time.Millisecond), (s.Pods+1)/2)
		if shortest == 0 || length < shortest {
			best, shortest = width, length
		}
	}
	parallel.SetWidth(best)
	s.run.Entrant(c.Name).Width = best
}

// widths ends with all the pods at once, and leaves out what a trial could not tell from that.
func widths(cores, pods int) []int {
	return append(slices.DeleteFunc([]int{cores, 4 * cores}, func(width int) bool { return width >= (pods+1)/2 }), pods)
}

// tryCrowd records nothing: a width that fails is only not chosen.
func (s *session) tryCrowd(ctx context.Context, c contender.Contender, pods int) (length time.Duration, ok bool) {
	s.takeTurn(ctx, c, func(t *turn) {
		ok = t.step(ctx, patience(pods), func(ctx context.Context) (err error) {
			length, err = t.timeStart(ctx, t.sleepers(pods)...)
			return err
		})
	})
	return length, ok
}
