package workloads

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"podagent/agent/internal/status"
	"podagent/manifests"
)

// RolloutState is what the controllers of lasting pods remember. All but Earlier, Good
// and Overtaken is about the declared revision, and starts afresh with the next one.
type RolloutState struct {
	Revision string `json:"revision"`
	// Earlier counts the revisions before it.
	Earlier int `json:"earlier,omitempty"`
	// Good is the last revision that was ready.
	Good *revision `json:"good,omitempty"`
	// Overtaken is set once another revision has run in Good's place, and may have migrated its data.
	Overtaken bool `json:"overtaken,omitempty"`
	// Cleared is set once the revision has what it needs to start.
	Cleared bool `json:"cleared,omitempty"`
	// Best is the most pods that were updated and available at once. Only
	// more than that is progress, so a pod that flaps makes none.
	Best int `json:"best,omitempty"`
	// Stalled is the time since the last progress.
	Stalled stopwatch `json:"stalled,omitzero"`
	Failed  bool      `json:"failed,omitempty"`
	// Trial is the time that pods have been given to get ready.
	Trial    stopwatch `json:"trial,omitzero"`
	Rollback rollback  `json:"rollback,omitzero"`
	// Frontier is the lowest ordinal that a StatefulSet's update has reached in order.
	Frontier int `json:"frontier,omitempty"`
	// OutOfTurn names the last pod that it took ahead of that.
	OutOfTurn string `json:"outOfTurn,omitempty"`
	// Restarts is the count that a bare pod may have without having crashed.
	Restarts int `json:"restarts,omitempty"`

	memo revisionMemo
}

// rollout is one step in the making.
type rollout struct {
	in    Input
	out   Output
	state RolloutState
	policy
	// declared is the revision of in.Object and in.Config.
	declared *revision
	// edited is set in the first step that sees the declared revision.
	edited        bool
	live, leaving []*Replica
	// obstacle is what holds back the declared revision as a whole.
	obstacle status.Trouble
}

func stepRollout(in Input) Output {
	r := &rollout{in: in, policy: policyOf(in.Object)}
	if in.State.Rollout != nil {
		r.state = *in.State.Rollout
	}
	r.declared = r.state.memo.revisionOf(in.Object, in.Config)
	for i := range in.Pods {
		if pod := &in.Pods[i]; pod.Leaving {
			r.leaving = append(r.leaving, pod)
		} else {
			r.live = append(r.live, pod)
		}
	}

	switch {
	case slices.ContainsFunc(in.Pods, func(pod Replica) bool { return pod.Unknown }):
		r.standStill()
	case r.kind == manifests.KindPod:
		r.stepBarePod()
	case r.kind == manifests.KindStatefulSet:
		r.stepStatefulSet()
	default:
		r.stepReplicas()
	}

	r.out.Status.Replicas = r.replicas
	shown := &r.out.Status.Rollout
	shown.Unavailable, shown.Revision, shown.Number = r.unavailable, r.declared.ID, r.state.Earlier+1
	r.out.State = in.State
	if state := r.state; in.State.Rollout == nil || state != *in.State.Rollout {
		r.out.State.Rollout = &state
	}
	return r.out
}

// standStill keeps every pod as it is. Time that passes unobserved is not held
// against a revision, so the clocks stop meanwhile.
func (r *rollout) standStill() {
	r.state.Stalled.pause()
	r.state.Trial.pause()
	for _, pod := range r.live {
		r.out.Pods = append(r.out.Pods, pod.Pod)
	}
	if r.kind == manifests.KindPod {
		r.holdBarePod()
	}
	r.count(r.live)
	switch {
	case r.state.Revision != r.declared.ID:
	case r.rolledBack():
		r.showRollback()
		return
	case r.state.Failed:
		r.showFailure(status.Trouble{})
		return
	}
	r.show(Progressing, status.Trouble{Reason: "StatusUnknown", Message: "nothing is changed until the state of every pod is known"})
}

// noteEdit starts afresh if the declared revision is new.
func (r *rollout) noteEdit() {
	if r.edited = r.state.Revision != r.declared.ID; !r.edited {
		return
	}
	if r.state.Revision != "" && r.kind != manifests.KindPod {
		r.state.Earlier++
		r.event(false, "NewRevision", "revision %s follows %s", r.declared.ID, r.state.Revision)
	}
	r.state = RolloutState{Revision: r.declared.ID, Earlier: r.state.Earlier, Good: r.state.Good, Overtaken: r.state.Overtaken, memo: r.state.memo}
}

// passesPreflight asks whether the declared revision has what it needs to start.
func (r *rollout) passesPreflight() bool {
	r.out.Preflight = true
	r.obstacle = r.in.Preflight
	if r.edited {
		// The answer at hand is about the revision before.
		r.obstacle = status.Trouble{Reason: "Preparing", Message: "the new revision is being checked"}
		r.reviewAt(r.in.Now.Add(100 * time.Millisecond))
	}
	return r.obstacle == status.Trouble{}
}

// keep leaves pods in place. Those of the declared revision follow its config.
func (r *rollout) keep(pods ...*Replica) {
	for _, pod := range pods {
		kept := pod.Pod
		if r.isOf(pod, r.declared) && !r.rolledBack() {
			kept.Config = r.in.Config
		}
		r.out.Pods = append(r.out.Pods, kept)
	}
}

func (r *rollout) event(warning bool, reason, format string, args ...any) {
	r.out.Events = append(r.out.Events, Event{Warning: warning, Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func (r *rollout) count(pods []*Replica) {
	r.out.Status.Rollout.Live, r.out.Status.Rollout.Available = len(pods), r.countAvailable(pods)
	for _, pod := range pods {
		if !pod.ReadySince.IsZero() {
			r.out.Status.Ready++
		}
		if r.isOf(pod, r.declared) && (r.kind != manifests.KindPod || pod.InForce) {
			r.out.Status.Updated++
		}
	}
}

func (r *rollout) show(phase Phase, why status.Trouble) {
	shown := &r.out.Status
	shown.Phase, shown.Reason, shown.Message, shown.Failing = phase, why.Reason, why.Message, why.Failing
}

func (r *rollout) showFailure(why status.Trouble) {
	message := fmt.Sprintf("revision %s made no progress for %s", r.declared.ID, r.deadline)
	r.show(Failed, status.Trouble{Reason: "ProgressDeadlineExceeded", Message: withCause(message, why), Failing: true})
}

// showProgress says what the updated pods wait for.
func (r *rollout) showProgress(updated []*Replica, available int) {
	r.show(Progressing, cmp.Or(r.hindrance(updated), status.Trouble{
		Reason: "RollingOut", Message: fmt.Sprintf("%d of %d pods are updated and available", available, r.replicas),
	}))
}

// hindrance picks the trouble that best explains why pods are not available.
func (r *rollout) hindrance(pods []*Replica) status.Trouble {
	found := r.obstacle
	for _, pod := range pods {
		if why := pod.Trouble; why.Reason != "" && (found.Reason == "" || why.Failing && !found.Failing) {
			found = why
			found.Message = "pod " + pod.Object.Name + ": " + cmp.Or(why.Message, why.Reason)
		}
	}
	if found.Reason == "" && len(r.leaving) > 0 && r.countAvailable(pods) == len(pods) {
		return status.Trouble{Reason: "WaitingForRemoval", Message: "pod " + r.leaving[0].Object.Name + " is still stopping"}
	}
	return found
}

func withCause(message string, why status.Trouble) string {
	if why.Reason == "" {
		return message
	}
	return fmt.Sprintf("%s: %s (%s)", message, why.Message, why.Reason)
}

// splitPods returns the pods that match, and the rest.
func splitPods(pods []*Replica, match func(*Replica) bool) (matching, rest []*Replica) {
	for _, pod := range pods {
		if match(pod) {
			matching = append(matching, pod)
		} else {
			rest = append(rest, pod)
		}
	}
	return matching, rest
}
