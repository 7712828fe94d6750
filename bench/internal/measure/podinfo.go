package measure

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"podagent/bench/internal/contender"
	"podagent/bench/internal/httpapi"
	"podagent/bench/internal/load"
	"podagent/bench/internal/program"
	"podagent/bench/internal/results"
)

const (
	requestsInARow = 1000
	connections    = 64
)

func (t *turn) loadPodInfo(ctx context.Context, agent *contender.Agent, pods []pod) {
	program.Progress("/podInfo: %s", t.Name.Title())
	var paths []string
	for _, p := range pods {
		paths = append(paths, "/podInfo?podID="+p.Name)
	}
	t.askInARow(ctx, results.PodInfoOpen, t.Server.API, paths)
	t.askInARow(ctx, results.PodInfoNew, t.Server.API.OneShot(), paths)
	t.step(ctx, patience(0)+time.Duration(2*(t.Repeats+1))*t.Load, func(ctx context.Context) error {
		empty, err := load.StartEmptyServer(ctx, filepath.Join(t.dir, "empty.log"))
		if err != nil {
			return err
		}
		defer empty.Kill()
		return t.whileChurning(ctx, agent, func() error { return t.compareRates(ctx, empty.API.Host(), paths) })
	}, results.PodInfoRate, results.EmptyRate, results.PodInfoErrors, results.Churned)
}

func (t *turn) askInARow(ctx context.Context, metric results.Metric, api httpapi.Client, paths []string) {
	t.step(ctx, patience(0), func(ctx context.Context) error {
		for i := range requestsInARow {
			asked := time.Now()
			if _, err := api.Get(ctx, paths[i%len(paths)]); err != nil {
				return err
			}
			t.record(metric, results.Milliseconds(time.Since(asked)))
		}
		return nil
	}, metric)
}

// compareRates counts the errors of the warm-up too.
func (t *turn) compareRates(ctx context.Context, emptyHost string, paths []string) error {
	hosts := map[results.Metric]string{results.PodInfoRate: t.Server.API.Host(), results.EmptyRate: emptyHost}
	failed := 0
	for round := range t.Repeats + 1 {
		for _, metric := range rotated([]results.Metric{results.PodInfoRate, results.EmptyRate}, round) {
			outcome := load.Apply(ctx, hosts[metric], paths, connections, t.Load)
			if outcome.Errors > 0 {
				if metric == results.EmptyRate {
					return fmt.Errorf("the empty handler failed: %w", outcome.AnError)
				}
				program.Progress("%d errors, such as: %v", outcome.Errors, outcome.AnError)
			}
			if failed += outcome.Errors; round > 0 {
				t.record(metric, outcome.PerSecond)
			}
		}
	}
	t.record(results.PodInfoErrors, float64(failed))
	return context.Cause(ctx)
}

// whileChurning posts a pod, waits for it and deletes it, over and over until work is done.
func (t *turn) whileChurning(ctx context.Context, agent *contender.Agent, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	for churned := 1; ; churned++ {
		p := contender.Pod{Name: fmt.Sprint("churn-", churned), Args: []string{"sleep"}}
		if err := errors.Join(agent.Post(ctx, p), agent.Delete(ctx, p)); err != nil {
			return errors.Join(err, <-done)
		}
		select {
		case err := <-done:
			t.record(results.Churned, float64(churned))
			return err
		default:
		}
	}
}
