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

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/poddir"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/storage/claims"
	"podagent/agent/internal/storage/volumes"
	"podagent/internal/host/statefile"
	"podagent/internal/runtimes/capabilities"
)

// offlineRounds is more than the teardown of any pod takes, beyond one for each sidecar and each run.
const offlineRounds = 8

// Offline stops one pod in the order of a removal while no agent runs, and keeps its files.
// Its record then tells the next agent which work had finished, and that the rest did not fail.
type Offline struct {
	pod
	OfflineConfig
	record poddir.Record
	// unsaved is why the record on the disk is out of date.
	unsaved error
	// version is nil for a pod with no usable record.
	version  *podspec.Version
	observed plan.Observed
	// graceLeft has the runs whose hooks RunHooks has seen to.
	graceLeft map[container.ID]time.Duration
	// graceUsed is what the containers that have stopped took of the grace period.
	graceUsed time.Duration
}

// OfflineConfig is what the pods of one reset or shutdown share.
type OfflineConfig struct {
	// Cause is CauseReset, which also removes the containers, or CauseShutdown.
	Cause plan.Cause
	// Lender is the file through whose reserve a record is saved on a full disk.
	Lender string
	// Warn is told of what goes wrong without keeping the pod from stopping.
	Warn func(error)
}

// NewOffline reads the pod's record.
func NewOffline(runtime container.Runtime, rootDir string, identity container.PodIdentity, config OfflineConfig) (*Offline, error) {
	o := &Offline{OfflineConfig: config, graceLeft: map[container.ID]time.Duration{}}
	o.pod = pod{Shared: &Shared{Runtime: runtime}, identity: identity, dir: poddir.For(rootDir, identity.UID), secrets: &podspec.Redactor{}}
	o.Interruptions, _ = runtime.(capabilities.InterruptionReporter)
	o.volumes = volumes.New(string(o.dir), claims.NewStore(rootDir), nil)
	var err error
	if o.record, err = o.dir.Load(); errors.Is(err, statefile.ErrNewer) {
		return nil, err
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		o.Warn(fmt.Errorf("cannot read its record: %w", err))
	}
	o.secrets.Learn(o.record.Config.All()...)
	if o.record.Pod != nil {
		o.version = podspec.NewVersion(o.record.Pod, o.record.Config, o.record.Restart.ID).WithPorts(o.record.HashedPorts).Since(o.record.FirstAppArmor)
	}
	return o, nil
}

// InForce returns the pod's version, or nil if that is not known.
func (o *Offline) InForce() *corev1.Pod { return o.record.Pod }

// RunHooks runs the preStop hooks of the containers that Stop signals first.
// The time between the two calls does not count against their grace period.
func (o *Offline) RunHooks(ctx context.Context) error {
	// Work that has no hook may yet finish by itself before its signal.
	actions, err := o.next(ctx, func(run *plan.Run) bool { return preStopOf(run.Spec) != nil })
	began, left := time.Now(), make([]time.Duration, len(actions))
	var hooks sync.WaitGroup
	for i, action := range actions {
		if action.Kind == plan.Stop {
			hooks.Go(func() { left[i] = o.preStop(ctx, action) })
		}
	}
	hooks.Wait()
	for i, action := range actions {
		o.graceLeft[action.ID] = left[i]
	}
	o.graceUsed = time.Since(began)
	return err
}

// Stop returns when nothing of the pod runs.
func (o *Offline) Stop(ctx context.Context) error {
	rounds := offlineRounds
	if o.version != nil {
		rounds += len(o.version.Members)
	}
	for round := 0; round < rounds+len(o.observed.Runs); round++ {
		actions, err := o.next(ctx, func(*plan.Run) bool { return true })
		if err != nil {
			return err
		}
		if len(actions) == 0 {
			if o.unsaved != nil {
				o.Warn(fmt.Errorf("cannot save its record, so what was stopped will count as having crashed: %w", o.unsaved))
			}
			return nil
		}
		if actions = slices.DeleteFunc(actions, o.losesResult); len(actions) == 0 {
			return fmt.Errorf("it has stopped, but its record cannot be saved, so its finished containers stay to tell that their work is done; "+
				"make room and run this again: %w", o.unsaved)
		}
		began, failures := time.Now(), make([]error, len(actions))
		var steps sync.WaitGroup
		for i, action := range actions {
			steps.Go(func() { failures[i] = o.carryOut(ctx, action) })
		}
		steps.Wait()
		if err := errors.Join(failures...); err != nil {
			return err
		}
		o.graceUsed += time.Since(began)
	}
	return errors.New("the runtime still lists containers that it has confirmed as stopped or removed")
}

// next returns the steps to take, once it has stored the cause for the runs that are about to be disturbed.
func (o *Offline) next(ctx context.Context, disturbs func(*plan.Run) bool) ([]plan.Action, error) {
	if err := o.observe(ctx, disturbs); err != nil {
		return nil, err
	}
	actions := plan.Decide(plan.Policy{}, plan.Desired{Version: o.version, Removed: true}, o.observed, time.Now()).Actions
	if o.Cause == plan.CauseShutdown {
		actions = slices.DeleteFunc(actions, func(action plan.Action) bool { return !o.partOfShutdown(action) })
	}
	return actions, nil
}

// partOfShutdown leaves containers for their logs, unless no record tells that they were stopped: code 0 would then pass for finished work.
func (o *Offline) partOfShutdown(action plan.Action) bool {
	if run := o.observed.Run(action.ID); action.Kind == plan.Remove && run != nil {
		return run.Stop == plan.CauseShutdown && (o.version == nil || o.unsaved != nil)
	}
	return action.Kind == plan.Stop || action.Kind == plan.KillSandbox
}

// observe stores each exit before its container goes, and each cause before its signal.
func (o *Offline) observe(ctx context.Context, disturbs func(*plan.Run) bool) error {
	uid := o.identity.UID
	current, err := container.NewCache(o.Runtime).Get(ctx, uid, time.Time{})
	if err != nil {
		return err
	}
	o.observed = plan.Observe(current, o.record.Runs, time.Now())
	if err := o.markInterrupted(ctx, plan.Observed{Runs: o.record.Runs}, o.observed); err != nil {
		return err
	}
	for i := range o.observed.Runs {
		run := &o.observed.Runs[i]
		o.locateShadows(run, []*podspec.Version{o.version}, func() podspec.Facts { return podspec.Facts{UID: uid} })
		if run.Running() && run.Spec == nil {
			describe(run, o.version)
		}
		if run.Running() && disturbs(run) {
			run.Stop = cmp.Or(run.Stop, o.Cause)
		}
	}
	if o.record.Runs = o.observed.Runs; o.version == nil {
		return nil
	}
	// A pod is stopped even so, since it may be what fills the disk.
	o.unsaved = o.dir.Amend(o.record, o.Lender)
	return nil
}

// losesResult reports whether action deletes the only trace of work that has ended by itself.
func (o *Offline) losesResult(action plan.Action) bool {
	if o.unsaved == nil || o.version.Pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		return false
	}
	return slices.ContainsFunc(o.observed.Runs, func(run plan.Run) bool {
		return !run.Gone && run.Stop == "" && (action.Kind == plan.Remove && action.ID == run.ID || action.Kind == plan.RemoveSandbox)
	})
}

func (o *Offline) carryOut(ctx context.Context, action plan.Action) error {
	switch action.Kind {
	case plan.Stop:
		grace, hooked := o.graceLeft[action.ID]
		if !hooked {
			grace = o.preStop(ctx, action)
		}
		return o.Runtime.KillContainer(ctx, action.ID, grace)
	case plan.Rescue:
		return o.rescue(action)
	case plan.KillSandbox:
		return o.Runtime.KillPod(ctx, action.ID)
	case plan.RemoveSandbox:
		return o.Runtime.RemovePod(ctx, action.ID)
	case plan.Remove:
		return o.Runtime.RemoveContainer(ctx, action.ID)
	default:
		return fmt.Errorf("a teardown has no step %s", action.Kind)
	}
}

// preStop runs a container's hook, and returns what is left of its grace period.
func (o *Offline) preStop(ctx context.Context, stop plan.Action) time.Duration {
	run := o.observed.Run(stop.ID)
	if o.version == nil {
		return run.Grace
	}
	grace := o.version.Grace()
	if stop.Late {
		grace = remaining(grace, o.graceUsed)
	}
	grace, err := runPreStop(ctx, o.probeTarget(o.version, run.ID, o.observed.Sandbox(run.Sandbox).IP), run.Spec, grace)
	if err != nil {
		o.Warn(fmt.Errorf("the preStop hook of %s failed: %w", run.Name, err))
	}
	return grace
}
