package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/poddir"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/probe"
	"podagent/internal/hostnet"
)

// resetRounds is more than the teardown of any pod takes, beyond one for each sidecar.
const resetRounds = 8

// resetter takes one pod out of the runtime while no agent runs.
type resetter struct {
	runtime container.Runtime
	dir     poddir.Dir
	record  poddir.Record
	// version is nil for a pod with no usable record.
	version  *podspec.Version
	observed plan.Observed
}

// Reset stops and removes a pod's containers in the order of a removal, but
// keeps its files. Its record then tells the next agent which work had finished,
// and that the rest did not fail. warn is told of hooks that fail.
func Reset(ctx context.Context, runtime container.Runtime, rootDir string, uid types.UID, warn func(error)) error {
	r := resetter{runtime: runtime, dir: poddir.For(rootDir, uid)}
	var err error
	if r.record, err = r.dir.Load(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		warn(fmt.Errorf("cannot read its record: %w", err))
	}
	rounds := resetRounds
	if r.record.Pod != nil {
		r.version = podspec.NewVersion(r.record.Pod, r.record.Config, r.record.Restart.ID)
		rounds += len(r.version.Members)
	}
	for range rounds {
		if err := r.observe(ctx, uid); err != nil {
			return err
		}
		actions := plan.Decide(plan.Policy{}, plan.Desired{Version: r.version, Removed: true}, r.observed, time.Now()).Actions
		if len(actions) == 0 {
			return nil
		}
		failures := make([]error, len(actions))
		var steps sync.WaitGroup
		for i, action := range actions {
			steps.Go(func() { failures[i] = r.carryOut(ctx, action, warn) })
		}
		steps.Wait()
		if err := errors.Join(failures...); err != nil {
			return err
		}
	}
	return errors.New("the runtime still lists containers that it has confirmed as removed")
}

// observe stores each exit before its container goes, and each cause before its signal.
func (r *resetter) observe(ctx context.Context, uid types.UID) error {
	current, err := container.NewCache(r.runtime).Get(ctx, uid, time.Time{})
	if err != nil {
		return err
	}
	r.observed = plan.Observe(current, r.record.Runs, time.Now())
	for i := range r.observed.Runs {
		run := &r.observed.Runs[i]
		if run.Running() {
			run.Stop = cmp.Or(run.Stop, plan.CauseReset)
			if run.Spec == nil {
				describe(run, r.version)
			}
		}
	}
	if r.record.Runs = r.observed.Runs; r.version == nil {
		return nil
	}
	if err := r.dir.Save(r.record); err != nil {
		return fmt.Errorf("cannot save its record, without which finished work would run again: %w", err)
	}
	return nil
}

func (r *resetter) carryOut(ctx context.Context, action plan.Action, warn func(error)) error {
	switch action.Kind {
	case plan.Stop:
		i := slices.IndexFunc(r.observed.Runs, func(run plan.Run) bool { return run.ID == action.ID })
		return r.stop(ctx, r.observed.Runs[i], warn)
	case plan.KillSandbox:
		return r.runtime.KillPod(ctx, action.ID)
	case plan.RemoveSandbox:
		return r.runtime.RemovePod(ctx, action.ID)
	case plan.Remove:
		return r.runtime.RemoveContainer(ctx, action.ID)
	default:
		return fmt.Errorf("a teardown has no step %s", action.Kind)
	}
}

func (r *resetter) stop(ctx context.Context, run plan.Run, warn func(error)) error {
	grace := run.Grace
	if r.version != nil {
		grace = r.version.Grace()
	}
	if spec := run.Spec; r.version != nil && spec != nil && spec.Lifecycle != nil && spec.Lifecycle.PreStop != nil && grace > 0 {
		target := probe.Target{
			Runtime: r.runtime, ID: run.ID, IP: r.observed.Sandbox(run.Sandbox).IP,
			HostNetwork: r.version.Pod.Spec.HostNetwork, Secrets: &podspec.Redactor{},
		}
		if target.HostNetwork {
			target.IP = cmp.Or(hostnet.PrimaryIP(), hostnet.Loopback)
		}
		target.Secrets.Learn(r.record.Config.All()...)
		began := time.Now()
		bounded, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		if err := target.RunHook(bounded, spec.Lifecycle.PreStop, spec); err != nil {
			warn(fmt.Errorf("the preStop hook of %s failed: %w", run.Name, err))
		}
		grace = remaining(grace, time.Since(began))
	}
	return r.runtime.KillContainer(ctx, run.ID, grace)
}
