// Registry measures a built podregistry, on its embedded etcd, with simulated
// machines: creates per second, and the delay from a create to its machine's watch.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"podagent/bench/internal/proc"
	"podagent/bench/internal/program"
)

const (
	writers = 32
	// patience bounds the run for one number of machines, so that a fault ends it.
	patience = 2 * time.Minute
)

type settings struct {
	binary       string
	rounds, pods int
}

func main() {
	var s settings
	flag.StringVar(&s.binary, "registry", "bin/podregistry", "the podregistry to measure")
	flag.IntVar(&s.rounds, "rounds", 200, "pods created one at a time")
	flag.IntVar(&s.pods, "pods", 2000, "pods created by 32 writers at once")
	flag.Parse()
	if flag.NArg() > 0 || s.rounds < 1 || s.pods < 1 || s.rounds+s.pods > 10000 {
		program.Refuse(errors.New("-rounds and -pods must be at least 1 and together at most 10000, and there are no arguments"))
	}
	os.Exit(program.Run(s.run))
}

func (s settings) run(ctx context.Context) error {
	machine := proc.DescribeMachine()
	var all []result
	for _, machines := range []int{100, 1000} {
		program.Progress("podregistry with %d machines", machines)
		found, err := runWith(ctx, s, machines)
		if err != nil {
			return err
		}
		all = append(all, found)
	}
	_, err := fmt.Printf("\n%s.\n%d pods one at a time, then %d from %d writers; data in %s.\n\n%s", machine, s.rounds, s.pods, writers, os.TempDir(), table(all))
	return err
}

// runWith has a podregistry and an etcd to itself.
func runWith(ctx context.Context, s settings, machines int) (found result, err error) {
	ctx, cancel := program.WithLimit(ctx, patience)
	defer cancel()
	dir, err := os.MkdirTemp("", "podregistry-bench-")
	if err != nil {
		return found, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	server, err := startServer(ctx, s.binary, dir)
	if err != nil {
		return found, err
	}
	defer server.Kill()
	fleet, err := startFleet(ctx, server.etcd, machines)
	if err != nil {
		return found, server.Explain(err)
	}
	defer fleet.stop()
	if found, err = measure(fleet.ctx, server, fleet, s); err != nil {
		return found, server.Explain(err)
	}
	found.machines = machines
	return found, nil
}
