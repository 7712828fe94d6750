// Bench measures a built podagent on the local Docker Engine, beside the bare
// engine calls for the same work. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"podagent/internal/testkit"
)

// patience bounds every single step, so that a fault ends the run.
const patience = 5 * time.Minute

type settings struct {
	binary       string
	rounds, pods int
	idleFor      time.Duration
}

func main() {
	var s settings
	flag.StringVar(&s.binary, "agent", "bin/podagent", "the agent to measure")
	flag.IntVar(&s.rounds, "rounds", 20, "timed starts and crashes, for the agent and for the floor")
	flag.IntVar(&s.pods, "pods", targetPods, "idle pods")
	flag.DurationVar(&s.idleFor, "idle", targetIdle, "how long to watch the idle agent")
	flag.Parse()
	if flag.NArg() > 0 || s.rounds < 1 || s.pods < 1 || s.idleFor < time.Second {
		fmt.Fprintln(os.Stderr, "bench: -rounds and -pods must be at least 1, -idle at least 1s, and there are no arguments")
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, s)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings) (err error) {
	docker, err := newEngine(os.Getenv("DOCKER_HOST"))
	if err != nil {
		return err
	}
	hardware, err := describeHardware(ctx, docker)
	if err != nil {
		return err
	}
	image, err := testkit.BuildImage()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "podagent-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	// The agent labels what it owns with its resolved root directory.
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	root, floorOwner := filepath.Join(resolved, "root"), filepath.Join(resolved, "floor")

	marks, err := watchMarks(filepath.Join(resolved, "marks"))
	if err != nil {
		return err
	}
	defer marks.close()
	defer func() {
		progress("cleaning up")
		// The floor's containers go first: they are on the agent's network.
		err = errors.Join(err, docker.removeOwned(context.WithoutCancel(ctx), floorOwner, root))
	}()
	agent, err := startAgent(ctx, s.binary, root, image, marks.dir)
	if err != nil {
		return err
	}
	defer agent.stop()

	var found results
	if found.start, found.crash, err = measureLatency(ctx, agent, &floor{engine: docker, owner: floorOwner}, marks, s.rounds); err != nil {
		return agent.explain(ctx, err)
	}
	if found.idle, err = measureIdle(ctx, agent, docker, s); err != nil {
		return agent.explain(ctx, err)
	}
	fmt.Printf("\n%s\n%d rounds; %d pods idle for %v\n\n", hardware, s.rounds, s.pods, s.idleFor)
	return printTable(os.Stdout, found.rows(s))
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "bench: "+format+"\n", args...)
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(length):
		return nil
	}
}
