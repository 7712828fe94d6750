package worker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/events"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/poddir"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/status"
	"podagent/agent/internal/volumes"
	"podagent/internal/backoff"
)

// recheck is how often a worker looks again at what no event tells of.
const recheck = 2 * time.Second

// firstLookLimit keeps one pod that cannot be inspected from freezing every Service.
const firstLookLimit = 10 * time.Second

// ErrNotListed is what Shared.Host gives until the runtime was first listed.
var ErrNotListed = errors.New("the runtime has not answered yet")

// pod is what the parts of one worker have in common.
type pod struct {
	*Shared
	dir     poddir.Dir
	volumes *volumes.Pod
	secrets *podspec.Redactor
	events  events.Subject
	spares  spares
	// tasks holds the goroutines beside the loop. Each calls wake when it has news.
	tasks *sync.WaitGroup
	wake  func()
	// askedGrace is nil for a pod that never runs.
	askedGrace *askedGrace
}

// loop is the state that only the worker's own goroutine touches.
type loop struct {
	pod
	worker     *Worker
	versions   versions
	operations operations
	watches    watches
	memory     memory
	files      files
	age        age

	observed plan.Observed
	plan     plan.Plan
	// verdicts holds decisions to stop until their run has been observed.
	verdicts map[container.ID]plan.Cause
	// superseded holds earlier versions while a run of theirs may yet be seen for the first time.
	superseded []*podspec.Version
	// unrecorded is set until a pod that has no record is first observed.
	unrecorded bool
	// firstMiss is when a runtime that answers first failed to show the pod.
	firstMiss time.Time
}

func newPod(shared *Shared, uid types.UID, subject events.Subject, wake func()) pod {
	p := pod{Shared: shared, dir: poddir.For(shared.RootDir, uid), events: subject, spares: spares{}, secrets: &podspec.Redactor{}, tasks: &sync.WaitGroup{}, wake: wake}
	p.volumes = volumes.New(string(p.dir), p.Claims, func(reason, message string) { subject.Warningf(reason, "%s", message) })
	return p
}

func newLoop(w *Worker, declared podspec.Declaration) *loop {
	p := newPod(w.shared, declared.UID, w.shared.Events.Pod(declared.PodIdentity), w.Wake)
	p.askedGrace = &w.askedGrace
	l := &loop{pod: p, worker: w, verdicts: map[container.ID]plan.Cause{}}
	l.operations, l.watches, l.memory = newOperations(p), newWatches(p), memory{pod: p}
	applied, known := l.memory.recall()
	l.files = newFiles(p, applied)
	l.versions, l.observed, l.unrecorded = newVersions(p, applied), known, applied == nil && known.Runs == nil
	return l
}

// sync makes one pass. It returns when the next is due even if nothing
// happens, and whether the pod is gone for good.
func (l *loop) sync(ctx context.Context) (review time.Time, gone bool) {
	declared, removed := l.worker.wanted()
	l.collect(declared)
	host, err := l.Host()
	if err != nil {
		l.publish(host, blind(err))
		return time.Time{}, false
	}
	before := l.observed
	// Nothing else can begin while the sandbox changes, so looking would only slow it.
	if !l.operations.changingSandbox() {
		if err := l.observe(ctx, declared, host); err != nil {
			l.publish(host, blind(err))
			if l.firstMiss = cmp.Or(l.firstMiss, time.Now()); time.Since(l.firstMiss) >= firstLookLimit {
				l.worker.markLooked()
			}
			return time.Now().Add(recheck), false
		}
	}

	inForce := l.versions.applied
	if removed {
		l.versions.abandon(declared.UID)
	} else if l.versions.prepare(ctx, declared, l.observed, l.plan.Outlooks == nil || plan.AllFinished(l.plan.Outlooks)) || l.worker.retry.Swap(false) {
		l.operations.forgive()
	}
	if inForce != nil && inForce != l.versions.applied {
		l.superseded = append(l.superseded, inForce)
	}
	if next := l.versions.applied; next != inForce && l.observed.AnyRunning() {
		// A rehearsal's container is there to be taken up. And work whose end no
		// event told of would count as stopped for the edit, and run again.
		if next.Pod.Spec.RestartPolicy != corev1.RestartPolicyAlways {
			l.Cache.Invalidate(declared.UID)
		}
		if err := l.observe(ctx, declared, host); err != nil {
			l.publish(host, blind(err))
			return time.Now().Add(recheck), false
		}
	}
	l.annotate()
	l.watches.follow(ctx, l.versions.applied, l.observed, l.operations.stopping)
	l.readExits(ctx)
	now := time.Now()
	l.age.follow(l.versions.applied, l.observed, l.memory.expired, now)
	next := plan.Decide(l.Policy, plan.Desired{Version: l.versions.applied, Removed: removed}, l.observed, now)
	l.plan, l.memory.expired = next, next.Expired
	l.announceExits(before)
	retryAt := l.act(ctx, declared, removed, next.Actions)
	l.watches.release(l.observed, l.operations.stopping)
	if !removed {
		l.files.refresh(declared.PodIdentity, l.versions.applied, l.observed)
	}
	freedPorts := l.settlePorts(declared, removed)
	l.publish(host, status.Trouble{})
	l.worker.markLooked()

	if vacated := removed && l.vacant() && !l.worker.vacated.Swap(true); vacated || freedPorts {
		l.Vacated()
	}
	if removed && len(next.Actions) == 0 && l.operations.idle() {
		l.memory.erase()
		l.events.Normalf("Removed", "removed %s", podspec.Describe(declared.PodIdentity))
		return time.Time{}, true
	}
	if !removed && l.operations.idle() {
		l.files.sweep(l.observed, l.versions.applied, l.versions.target)
	}
	review = backoff.Earliest(next.Review, retryAt)
	if saved := removed || l.memory.save(declared, l.versions.applied, l.observed); !saved || l.versions.polling() || l.files.trouble.Failing {
		review = backoff.Earliest(review, time.Now().Add(recheck))
	}
	return review, false
}

// settlePorts keeps the pod's claim to the host ports that it has or is about
// to have again, and reports whether it gave any up.
func (l *loop) settlePorts(declared podspec.Declaration, removed bool) (freed bool) {
	applied, live := l.versions.applied, l.observed.LiveSandbox()
	switch {
	case removed && l.vacant():
		return l.Ports.Hold(declared.PodIdentity, nil)
	case removed, applied == nil, l.operations.changingSandbox():
		return false
	case live.Hash == applied.SandboxHash():
		return l.Ports.Hold(declared.PodIdentity, podspec.HostPorts(applied.Pod))
	case live.ID != "":
		return false
	case plan.AllFinished(l.plan.Outlooks):
		return l.Ports.Hold(declared.PodIdentity, nil)
	}
	return l.Ports.Narrow(declared.PodIdentity, podspec.HostPorts(applied.Pod))
}

func (l *loop) vacant() bool {
	return l.operations.onlyCleaning() && !l.observed.AnyRunning() && l.observed.LiveSandbox().ID == ""
}

func (l *loop) publish(host status.Host, blind status.Trouble) {
	facts := status.Facts{
		Host:     host,
		Observed: l.observed,
		Outlooks: l.plan.Outlooks,
		Busy:     !l.operations.onlyCleaning() || l.versions.fetching(),
		Troubles: l.operations.troubles(),
		Pending:  cmp.Or(l.versions.holdUp, l.files.trouble),
		Applied:  l.versions.applied,
		Expired:  l.plan.Expired,
		Blind:    blind,
	}
	facts.Observed.Runs = slices.Clone(l.observed.Runs)
	for i, run := range facts.Observed.Runs {
		// A container that is being replaced leaves its Services at once.
		if run.Running() && run.Stop == "" && l.operations.stopping(run.ID) {
			facts.Observed.Runs[i].Stop = plan.CauseEdited
		}
	}
	l.versions.addImageTroubles(facts.Troubles)
	l.publishImages()
	l.worker.publish(facts)
}

func blind(err error) status.Trouble {
	if errors.Is(err, ErrNotListed) {
		return status.Trouble{Reason: ReasonStarting, Message: err.Error()}
	}
	return status.Trouble{Reason: "RuntimeUnavailable", Message: err.Error(), Failing: true}
}
