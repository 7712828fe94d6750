package workloads

import (
	"cmp"
	"slices"

	"podagent/agent/container"
	"podagent/agent/internal/pod/plan"
	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/pod/status"
	"podagent/manifests"
)

// crashesToGoBack gives a new version some seconds for what it depends on to come up.
const crashesToGoBack = 5

// dropUnstartable goes back from a revision that took the place of pods that
// ran, and cannot even be started. It takes that revision's pods out of r.live.
func (r *rollout) dropUnstartable() {
	s := &r.state
	if s.Good == nil || r.surge > 0 && r.kind != manifests.KindStatefulSet {
		return
	}
	good, others := r.byRevision(r.live, s.Good)
	if r.rolledBack() {
		s.Rollback.Reconsider(slices.ContainsFunc(good, r.cannotStart), r.countAvailable(good) > 0)
		return
	}
	if len(others) == 0 && r.countAvailable(good) >= max(r.replicas, 1) {
		// Whatever ran in between has been taken back.
		s.Newer, s.LastingData = nil, dataIntact
	}
	// Where a rollout keeps old pods beside the new, they have the data anyway.
	if r.kind == manifests.KindStatefulSet || r.unavailable >= r.replicas {
		r.noteNewCode(slices.Concat(others, r.leavingSinceGood()))
	}
	at := slices.IndexFunc(others, r.cannotStart)
	if at < 0 || r.lastRan() == nil {
		return
	}
	failed, id := others[at], r.revisionID(others[at])
	stranded, rest := splitPods(r.live, func(pod *Replica) bool { return r.revisionID(pod) == id })
	// rollback-after promises the last revision that was ready, which gets migrated data only once that time is over.
	timed := r.rollbackAfter > 0 && s.Overtaken
	if slices.ContainsFunc(stranded, func(pod *Replica) bool { return !isDown(pod) }) || s.LastingData == dataMigrated && (timed || r.isOf(failed, s.Newer)) {
		return
	}
	if s.Newer != nil && s.Newer.ID != id && !timed {
		s.Good = s.Newer
	}
	if s.Newer = nil; s.LastingData == dataMigrated {
		// Good is now the revision that migrated it.
		s.LastingData = dataIntact
	}
	r.live, r.leaving, s.Overtaken = rest, append(r.leaving, stranded...), false
	if id == r.declared.ID {
		why := r.failure(failed)
		why.Message = "pod " + failed.Object.Name + ": " + why.Message
		r.rollBack("the last version that ran is back until the next edit, as the new one could not be started", why, plan.RetryIfBothFail)
	}
}

func (r *rollout) cannotStart(pod *Replica) bool { return r.failure(pod).Failing }

// failure says why a pod cannot be started. A sole writer would have left its old pod
// serving but for the data, so there a crash loop and a missed deadline count too.
func (r *rollout) failure(pod *Replica) status.Problem {
	if pod.StartFailure.Failing || !r.soleWriter || r.rollbackAfter > 0 {
		return pod.StartFailure
	}
	looping := slices.ContainsFunc(pod.Observed.Runs, func(run plan.Run) bool { return !run.Running() && run.Crashes+1 >= crashesToGoBack })
	if looping && pod.Problem.Failing || r.state.Failed && r.state.Revision == r.revisionID(pod) && isDown(pod) {
		return status.Problem{Reason: pod.Problem.Reason, Message: pod.Problem.Message, Failing: true}
	}
	return status.Problem{}
}

// lastRan returns the newest revision whose code may have had the data; nil if an earlier release has left that unknown.
func (r *rollout) lastRan() *revision {
	s := &r.state
	if s.Newer == nil && s.LastingData == dataUnknown && (s.Overtaken || r.kind == manifests.KindStatefulSet) && len(podspec.LastingData(s.Good.Pod)) > 0 {
		return nil
	}
	return cmp.Or(s.Newer, s.Good)
}

// noteNewCode remembers the newest revision with code of its own that has run, since Good's may no longer read the data.
func (r *rollout) noteNewCode(pods []*Replica) {
	var newest *Replica
	for _, pod := range pods {
		ran, hadData := pod.Observed.NewCode(pod.Object, r.state.Good.Images)
		if hadData {
			r.state.LastingData = dataMigrated
		}
		if ran && (newest == nil || pod.Created.After(newest.Created)) {
			newest = pod
		}
	}
	if newest != nil && !r.isOf(newest, r.state.Newer) {
		r.state.Newer = r.revisionRunBy(newest)
	}
}

// leavingSinceGood returns the stopping pods that came after the good revision's. A start that was under way still runs its program.
func (r *rollout) leavingSinceGood() []*Replica {
	var leaving []*Replica
	for _, pod := range r.leaving {
		if pod.Applied != nil {
			was := *pod
			was.Object, was.Config = pod.Applied.Pod, pod.Applied.Config
			leaving = append(leaving, &was)
		}
	}
	good, _ := r.byRevision(slices.Concat(r.live, leaving), r.state.Good)
	_, others := r.byRevision(leaving, r.state.Good)
	return slices.DeleteFunc(others, func(pod *Replica) bool {
		return slices.ContainsFunc(good, func(known *Replica) bool { return known.Created.After(pod.Created) })
	})
}

// hostPorts returns those of the revision that the workload may go back to.
func (r *rollout) hostPorts() []container.PortMapping {
	kept := r.state.Good
	if kept == nil || r.kind == manifests.KindPod || r.replicas == 0 {
		return nil
	}
	if r.rollbackAfter == 0 && !r.soleWriter && !slices.ContainsFunc(r.live, func(pod *Replica) bool { return r.isOf(pod, kept) }) {
		if slices.ContainsFunc(r.live, func(pod *Replica) bool { return pod.Observed.ExecutedWhole(pod.Object) }) {
			return nil
		}
		kept = cmp.Or(r.state.Newer, kept)
	}
	return podspec.HostPorts(kept.Pod)
}
