// Bench runs the same pods through podagent, through the bare calls of its
// runtimes and through its peers. docs/benchmark.md gives the method.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"podagent/bench/internal/contender"
	"podagent/bench/internal/load"
	"podagent/bench/internal/marks"
	"podagent/bench/internal/measure"
	"podagent/bench/internal/proc"
	"podagent/bench/internal/program"
	"podagent/bench/internal/report"
	"podagent/bench/internal/results"
	"podagent/internal/testkit"
)

func main() {
	load.BeEmptyServer()
	// The program's own set, as glog has filled the global one.
	s, err := parseFlags(flag.NewFlagSet("bench", flag.ExitOnError), os.Args[1:])
	if err != nil {
		program.Refuse(err)
	}
	if s.input != "" {
		os.Exit(program.Run(func(context.Context) error { return s.renderAgain() }))
	}
	// /tmp is often in memory.
	if err := os.Setenv("TMPDIR", cmp.Or(os.Getenv("TMPDIR"), "/var/tmp")); err != nil {
		program.Refuse(err)
	}
	os.Exit(testkit.Isolated(func() int { return program.Run(s.measure) }))
}

func (s settings) renderAgain() error {
	run, err := results.Read(s.input)
	if err != nil {
		return err
	}
	return s.render(run)
}

func (s settings) render(run *results.Run) error {
	fmt.Print("\n", report.Tables(run))
	return os.WriteFile(s.chart, report.Chart(run), 0o644)
}

func (s settings) measure(ctx context.Context) error {
	if err := s.checkPaths(); err != nil {
		return err
	}
	// An agent labels what it owns with its resolved root directory.
	dir, err := filepath.EvalSymlinks(os.TempDir())
	if err != nil {
		return err
	}
	run := &results.Run{Format: results.Format, Began: time.Now(), Machine: proc.DescribeMachine(), Pods: s.Pods, Services: s.Services, IdleSeconds: s.Idle.Seconds()}
	if run.FileSystem, err = proc.FileSystem(dir); err != nil {
		return err
	}
	if run.FileSystem == "tmpfs" {
		return errors.New("TMPDIR is in memory, where fsync costs nothing; set it to a directory on a disk")
	}
	watcher, err := marks.Watch(filepath.Join(dir, "marks"))
	if err != nil {
		return err
	}
	defer watcher.Close()
	contenders := s.enter(ctx, run, contender.NewStage(ctx, dir, watcher.Dir, s.agent))
	if err := measure.Take(ctx, s.Plan, run, contenders, watcher, dir, func() error { return s.save(run) }); err != nil {
		return err
	}
	return errors.Join(s.save(run), s.render(run), run.OwnFailure())
}

func (s settings) save(run *results.Run) error {
	run.Seconds = time.Since(run.Began).Seconds()
	encoded, err := report.JSON(run)
	if err != nil {
		return err
	}
	return os.WriteFile(s.json, encoded, 0o644)
}

// checkPaths finds a wrong one before the run, not after it.
func (s settings) checkPaths() (err error) {
	for _, path := range []string{s.agent, filepath.Dir(s.json), filepath.Dir(s.chart)} {
		_, missing := os.Stat(path)
		err = errors.Join(err, missing)
	}
	return err
}

// enter returns the contenders that could be started, and notes why the others could not.
func (s settings) enter(ctx context.Context, run *results.Run, stage *contender.Stage) (started []contender.Contender) {
	for _, name := range s.contenders {
		if ctx.Err() != nil {
			break
		}
		program.Progress("preparing %s", name.Title())
		c, err := stage.Open(ctx, name)
		entrant := results.Entrant{Contender: name}
		switch {
		case err == nil:
			entrant.Setup, started = c.Setup, append(started, c)
			if len(c.System) > 0 {
				run.Add(results.Key{Metric: results.NetworkStart, Contender: name}, results.Milliseconds(c.NetworkStart))
			}
		case errors.Is(err, contender.ErrAbsent):
			entrant.Gap = results.Gap{Kind: results.Absent, Reason: err.Error()}
		default:
			program.Progress("%s failed: %v", name.Title(), err)
			entrant.Gap = results.Gap{Kind: results.Failed, Reason: err.Error()}
		}
		run.Entrants = append(run.Entrants, entrant)
	}
	return started
}
