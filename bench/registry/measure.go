package main

import (
	"context"
	"fmt"
	"time"

	"podagent/bench/internal/program"
)

// batch is the timing of pods that were created together.
type batch struct {
	// delays run from just before each request to the machine's watch.
	delays []time.Duration
	// created and delivered run to the last answer, and to the last arrival.
	created, delivered time.Duration
}

func measure(ctx context.Context, server *server, fleet *fleet, s settings) (found result, err error) {
	// The first pod waits for the election.
	if _, err := timeBatch(ctx, server, fleet, "first", 1); err != nil {
		return found, err
	}
	for round := range s.rounds {
		one, err := timeBatch(ctx, server, fleet, fmt.Sprint("alone-", round), 1)
		if err != nil {
			return found, err
		}
		found.alone = append(found.alone, one.delays...)
	}
	found.load, err = timeBatch(ctx, server, fleet, "load", s.pods)
	return found, err
}

// timeBatch creates pods as fast as the writers are answered, and waits for all to arrive.
func timeBatch(ctx context.Context, server *server, fleet *fleet, prefix string, pods int) (found batch, err error) {
	sent, arrivals := make([]time.Time, pods), make([]*arrival, pods)
	start := time.Now()
	err = program.InParallel(ctx, writers, pods, func(i int) error {
		id := fmt.Sprint(prefix, "-", i)
		arrivals[i], sent[i] = fleet.expect(id), time.Now()
		return server.create(ctx, id)
	})
	if err != nil {
		return found, err
	}
	found.created = time.Since(start)
	for i, pod := range arrivals {
		select {
		case <-ctx.Done():
			return found, fmt.Errorf("the pod %s-%d reached no machine: %w", prefix, i, context.Cause(ctx))
		case <-pod.done:
		}
		found.delays = append(found.delays, pod.at.Sub(sent[i]))
		found.delivered = max(found.delivered, pod.at.Sub(start))
	}
	return found, nil
}
