package contract

import (
	"errors"
	"sync"
	"time"

	"podagent/agent/container"
)

const exitKilled = 137

func testContainerLifecycle(s *suite) {
	web := s.runPod("web")
	config := s.config(web, "echo", "ready", "--", "sleep")
	config.Meta = container.Meta{Name: "app", Hash: "c0ffee", Attempt: 7, Crashes: 3, Restart: "a=b, c", Image: s.Image, Grace: 12 * time.Second}
	id := s.create(web, config)

	created := s.status(id)
	s.equal("created", created, container.Status{
		ID: id, Sandbox: web.sandbox, Meta: config.Meta, State: container.StateCreated, ImageID: config.ImageID, CreatedAt: created.CreatedAt,
	})
	s.must(s.Runtime.KillContainer(s.ctx, id, 0))

	s.must(s.Runtime.StartContainer(s.ctx, id))
	started := s.status(id)
	if started.State != container.StateRunning || started.PID == 0 || started.Reason != "" ||
		started.CreatedAt.IsZero() || started.StartedAt.Before(started.CreatedAt) || !started.FinishedAt.IsZero() {
		s.Errorf("started: %+v", started)
	}

	s.must(s.Runtime.KillContainer(s.ctx, id, time.Minute))
	if killed := s.status(id); killed.State != container.StateExited || killed.PID != 0 || killed.FinishedAt.Before(killed.StartedAt) {
		s.Errorf("killed: %+v", killed)
	}
	s.must(s.Runtime.KillContainer(s.ctx, id, time.Minute))
	if s.Runtime.StartContainer(s.ctx, id) == nil {
		s.Error("a container ran twice")
	}

	s.must(s.Runtime.RemoveContainer(s.ctx, id))
	s.wantStranger(id)
	s.wantPods("", web.listed())
}

func (s *suite) wantExit(id container.ID, code int32, reason string) {
	s.Helper()
	if got := s.status(id); got.State != container.StateExited || got.ExitCode != code || got.Reason != reason {
		s.Errorf("got %+v, want exit code %d and reason %s", got, code, reason)
	}
}

func testExitCodes(s *suite) {
	web := s.runPod("web")
	success := s.run(web, "exit", "0")
	// 127 is also what a failed start records.
	config := s.config(web, "127")
	config.Command = []string{"/demo", "exit"}
	failure := s.start(web, config)
	s.awaitExit(success)
	s.awaitExit(failure)
	s.wantExit(success, 0, container.ReasonCompleted)
	s.wantExit(failure, 127, container.ReasonError)
}

func testFailedStart(s *suite) {
	web := s.runPod("web")
	config := s.config(web)
	config.Command = []string{missingProgram}
	id := s.create(web, config)
	if s.Runtime.StartContainer(s.ctx, id) == nil {
		s.Fatal("a missing program started")
	}
	if got := s.status(id); got.State != container.StateExited || got.Reason != container.ReasonStartError ||
		got.ExitCode == 0 || got.Message == "" || got.FinishedAt.IsZero() {
		s.Errorf("status: %+v", got)
	}
	s.must(s.Runtime.RemoveContainer(s.ctx, id))
}

func testStoppedSandbox(s *suite) {
	web := s.runPod("web")
	s.must(s.Runtime.KillPod(s.ctx, web.sandbox))
	// Either step may be the one that notices.
	id, err := s.Runtime.CreateContainer(s.ctx, web.sandbox, s.config(web, "sleep"))
	if err == nil {
		err = s.Runtime.StartContainer(s.ctx, id)
	}
	s.wantError("running a container", err, container.ErrNotRunning)
}

func testGrace(s *suite) {
	web := s.runPod("web")
	polite, stubborn := s.runReady(web), s.runReady(web, "ignore-term")

	// Waiting out this grace would exhaust the suite's patience.
	s.must(s.Runtime.KillContainer(s.ctx, polite, time.Hour))
	s.wantExit(polite, 0, container.ReasonCompleted)

	const grace = 300 * time.Millisecond
	began := time.Now()
	s.must(s.Runtime.KillContainer(s.ctx, stubborn, grace))
	if took := time.Since(began); took < grace {
		s.Errorf("killed after %v, within its grace of %v", took, grace)
	}
	s.wantExit(stubborn, exitKilled, container.ReasonError)
}

func testConcurrentRemoval(s *suite) {
	web := s.runPod("web")
	id := s.run(web, "sleep")
	var removals sync.WaitGroup
	for range 4 {
		removals.Go(func() {
			if err := s.Runtime.RemoveContainer(s.ctx, id); err != nil {
				s.Error(err)
			}
			if _, err := s.Runtime.ContainerStatus(s.ctx, id); !errors.Is(err, container.ErrNotFound) {
				s.Errorf("RemoveContainer returned before the container was gone: %v", err)
			}
		})
	}
	removals.Wait()
}

func testUsage(s *suite) {
	web := s.runPod("web")
	config := s.config(web, "sleep")
	config.Resources = container.Resources{MemoryLimit: 64 << 20, CPUShares: 512, CPULimit: 500}
	id := s.start(web, config)

	usage, err := s.Runtime.Usage(s.ctx, id)
	s.must(err)
	if usage.Time.IsZero() || usage.CPUTotal == 0 || usage.MemoryWorkingSet == 0 || usage.MemoryWorkingSet > usage.MemoryUsage ||
		usage.MemoryLimit != 64<<20 || len(usage.Interfaces) != 0 {
		s.Errorf("container: %+v", usage)
	}
	usage, err = s.Runtime.Usage(s.ctx, web.sandbox)
	s.must(err)
	if len(usage.Interfaces) == 0 {
		s.Errorf("sandbox: %+v", usage)
	}

	s.must(s.Runtime.KillContainer(s.ctx, id, 0))
	s.wantError("usage of an exited container", errorOf(s.Runtime.Usage(s.ctx, id)), container.ErrNotRunning)
}
