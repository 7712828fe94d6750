package worker

import (
	"context"
	"maps"
	"slices"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/status"
	"podagent/internal/backoff"
)

// The back-off of a step that the runtime refused. A crash has its own, in the planner.
const (
	firstRetry   = 250 * time.Millisecond
	slowestRetry = 10 * time.Second
)

// operations tracks the actions under way, and those that failed.
type operations struct {
	pod
	underWay []*operation
	failures map[step]failure
	// stoppingSince is when the stops that are planned now began.
	stoppingSince time.Time
	// killedLive is set from the stop of a live sandbox to the first try to run another.
	killedLive bool
}

// step is what stays the same between the tries of an action.
type step struct {
	kind plan.Kind
	name string
	id   container.ID
}

type failure struct {
	trouble status.Trouble
	count   int
	retryAt time.Time
}

func stepOf(action plan.Action) step { return step{action.Kind, action.Name, action.ID} }

func newOperations(p pod) operations { return operations{pod: p, failures: map[step]failure{}} }

// due picks the actions to begin now, and says when a failed one is due again.
func (o *operations) due(actions []plan.Action, version *podspec.Version) (due []plan.Action, retryAt time.Time) {
	maps.DeleteFunc(o.failures, func(failed step, _ failure) bool {
		return !slices.ContainsFunc(actions, func(action plan.Action) bool {
			// A start keeps its back-off while what its last try left is removed.
			starts := failed.kind == plan.Start || failed.kind == plan.Replace
			return stepOf(action) == failed || (starts && action.Kind == plan.Remove && action.Name == failed.name)
		})
	})
	var order []string
	if version != nil {
		for _, member := range version.Members {
			order = append(order, member.Name)
		}
	}
	if !slices.ContainsFunc(actions, func(action plan.Action) bool { return action.Kind == plan.Stop }) {
		o.stoppingSince = time.Time{}
	} else if o.stoppingSince.IsZero() {
		o.stoppingSince = time.Now()
	}
	var busy []plan.Action
	for _, op := range o.underWay {
		busy = append(busy, op.Action)
	}
	for _, action := range actions {
		if at := o.failures[stepOf(action)].retryAt; time.Now().Before(at) {
			retryAt = backoff.Earliest(retryAt, at)
		} else if plan.MayBegin(action, busy, order) {
			due, busy = append(due, action), append(busy, action)
		}
	}
	return due, retryAt
}

func (o *operations) begin(ctx context.Context, action plan.Action, identity container.PodIdentity, version *podspec.Version, observed plan.Observed, live container.SandboxStatus, leaving bool) {
	op := &operation{leaving: leaving, Action: action, pod: o.pod, identity: identity, version: version, live: live, retry: o.failures[stepOf(action)].count > 0}
	op.events, op.created, op.answered = o.events.Container(action.Name), action.Created, make(chan struct{})
	if action.Kind == plan.KillSandbox && action.ID == live.ID {
		o.killedLive = true
	} else if action.Kind == plan.RunSandbox {
		op.replacesSandbox, op.withdrawn, o.killedLive = o.killedLive, make(chan struct{}, 1), false
	}
	delete(o.spares, action.Created)
	if version != nil {
		op.imageID = version.Images[action.Name]
	}
	if i := slices.IndexFunc(observed.Runs, func(run plan.Run) bool { return run.ID == action.ID }); i >= 0 {
		op.old = observed.Runs[i]
	}
	if action.Late {
		op.graceUsed = time.Since(o.stoppingSince)
	}
	o.underWay = append(o.underWay, op)
	o.tasks.Go(func() {
		op.trouble = op.run(ctx)
		if op.trouble.Reason != "" && ctx.Err() == nil {
			op.events.Warningf(op.trouble.Reason, "%s", op.trouble.Message)
		}
		op.done.Store(true)
		o.wake()
	})
}

// collect returns the operations that have ended since the last call.
func (o *operations) collect() []*operation {
	var ended []*operation
	o.underWay = slices.DeleteFunc(o.underWay, func(op *operation) bool {
		if !op.done.Load() {
			return false
		}
		ended = append(ended, op)
		return true
	})
	for _, op := range ended {
		key := stepOf(op.Action)
		if op.trouble.Reason == "" {
			delete(o.failures, key)
			continue
		}
		count := o.failures[key].count + 1
		o.failures[key] = failure{trouble: op.trouble, count: count, retryAt: time.Now().Add(backoff.Delay(count, firstRetry, slowestRetry))}
	}
	return ended
}

// forgive ends every back-off, when what caused the failures may have changed.
func (o *operations) forgive() {
	for key, failed := range o.failures {
		failed.retryAt = time.Time{}
		o.failures[key] = failed
	}
}

// supersede keeps the operations under way from starting what is no longer wanted.
func (o *operations) supersede(version *podspec.Version, removed bool) {
	for _, op := range o.underWay {
		op.abandoned.Store(removed || version.Hash(op.Name) != op.Meta.Hash || version.Restart != op.Meta.Restart)
		if op.Kind == plan.RunSandbox && (removed || version.SandboxHash() != op.Meta.Hash) {
			raise(op.withdrawn)
		}
	}
}

// asking returns the replacements that wait for leave to stop the old run. Each is returned once.
func (o *operations) asking() (asking []*operation) {
	for _, op := range o.underWay {
		if op.asks.Swap(false) {
			asking = append(asking, op)
		}
	}
	return asking
}

// createAhead begins to create containers in a sandbox that is still starting, each once.
func (o *operations) createAhead(ctx context.Context, identity container.PodIdentity, version *podspec.Version, observed plan.Observed) {
	for _, op := range o.underWay {
		sandbox := op.joinable.Load()
		if sandbox == nil {
			continue
		}
		for _, action := range plan.Ahead(o.Policy, version, observed, *sandbox, time.Now()) {
			if !slices.Contains(op.joined, action.Name) {
				op.joined = append(op.joined, action.Name)
				o.begin(ctx, action, identity, version, observed, *sandbox, false)
			}
		}
	}
}

func (o *operations) has(match func(*operation) bool) bool {
	return slices.ContainsFunc(o.underWay, match)
}

func (o *operations) idle() bool { return len(o.underWay) == 0 }

func (o *operations) onlyCleaning() bool {
	return !o.has(func(op *operation) bool { return !op.CleansUp() })
}

func (o *operations) changingSandbox() bool {
	return o.has(func(op *operation) bool { return op.Kind == plan.RunSandbox || op.Kind == plan.KillSandbox })
}

func (o *operations) stopping(id container.ID) bool {
	return o.has(func(op *operation) bool { return op.ID == id && op.stopping.Load() })
}

// troubles returns the failures by container name. A failure to clean up shows
// only where there is no other.
func (o *operations) troubles() map[string]status.Trouble {
	troubles := map[string]status.Trouble{}
	for key, failed := range o.failures {
		if _, taken := troubles[key.name]; !taken || failed.trouble.Reason != reasonRemove {
			troubles[key.name] = failed.trouble
		}
	}
	return troubles
}
