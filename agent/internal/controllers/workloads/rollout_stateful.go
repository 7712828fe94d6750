package workloads

import (
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// startPatience is how long an update waits for an old pod that may only be starting.
const startPatience = time.Minute

// statefulSet is a step of a StatefulSet. A pod is updated by removing it and making it again.
type statefulSet struct {
	*rollout
	// The ordinals from first up to end are declared, and those from partition are updated.
	first, partition, end int
	ordered               bool
	// members and surplus are the live pods within and outside that range, in order.
	members, surplus []*Replica
}

func (r *rollout) stepStatefulSet() {
	spec := &r.in.Object.StatefulSet.Spec
	s := statefulSet{rollout: r, ordered: spec.PodManagementPolicy != appsv1.ParallelPodManagement}
	if spec.Ordinals != nil {
		s.first = int(spec.Ordinals.Start)
	}
	s.partition, s.end = s.first, s.first+r.replicas
	if rolling := spec.UpdateStrategy.RollingUpdate; rolling != nil && rolling.Partition != nil {
		s.partition += min(int(*rolling.Partition), r.replicas)
	}
	r.noteEdit()
	r.dropUnstartable()
	slices.SortFunc(r.live, func(a, b *Replica) int { return ordinalOf(a) - ordinalOf(b) })
	s.members, s.surplus = splitPods(r.live, func(pod *Replica) bool { return s.first <= ordinalOf(pod) && ordinalOf(pod) < s.end })

	s.observe()
	created := s.create()
	outdated := s.nextOutdated(created)
	kept := slices.DeleteFunc(slices.Concat(s.members, s.scaleDown()), func(pod *Replica) bool { return pod == outdated })
	_, updated := splitPods(s.members, s.isOutdated)
	r.finish(kept, s.members, r.countAvailable(updated), len(kept) == r.replicas)
}

func ordinalOf(pod *Replica) int {
	_, ordinal, _ := splitName(pod.Object.Name)
	return ordinal
}

func (s statefulSet) observe() {
	if s.rolledBack() {
		s.state.Frontier = s.end
		return
	}
	if s.edited {
		for _, pod := range slices.Concat(s.live, s.leaving) {
			if !s.isOf(pod, s.declared) {
				s.state.Frontier = max(s.state.Frontier, ordinalOf(pod)+1)
			}
		}
	}
	s.state.Frontier = min(s.state.Frontier, s.end)
	// The first pod is the last to be updated, so its revision is the one to fall back on.
	if len(s.members) > 0 && (s.state.Good == nil || ordinalOf(s.members[0]) == s.first) {
		s.learnFrom(s.members[:1])
	}
	if s.state.Good == nil {
		_, old := s.byRevision(s.members, s.declared)
		s.learnFrom(old)
	}
}

func (s statefulSet) isOutdated(pod *Replica) bool {
	return !s.onDelete && ordinalOf(pod) >= s.partition && !s.isOf(pod, s.declared)
}

func (s statefulSet) allAvailable() bool { return s.countAvailable(s.members) == s.replicas }

// create starts the missing pods whose turn it is, and reports whether there were any.
func (s statefulSet) create() (created bool) {
	existing := map[int]*Replica{}
	for _, pod := range slices.Concat(s.members, s.leaving) {
		existing[ordinalOf(pod)] = pod
	}
	for ordinal := s.first; ordinal < s.end; ordinal++ {
		pod := existing[ordinal]
		if pod == nil {
			if of := s.revisionFor(ordinal); of != nil {
				s.out.Pods, created = append(s.out.Pods, s.member(of, ordinal)), true
			}
		}
		if s.ordered && (pod == nil || pod.Leaving || !s.available(pod)) {
			break
		}
	}
	return created
}

// revisionFor returns what a missing pod is made from; nil until that is known.
func (s statefulSet) revisionFor(ordinal int) *revision {
	switch good := s.fallback(); {
	case good != nil && !s.reached(ordinal):
		return good
	case good == nil || s.onDelete || s.state.Cleared || s.passesPreflight():
		return s.declared
	case s.obstacle.Failing:
		// It may have been stopped for an earlier edit, which could run.
		return s.lastRan()
	}
	return nil
}

// reached reports whether the pod with an ordinal is to be made from the declared revision.
func (s statefulSet) reached(ordinal int) bool {
	return s.onDelete && !s.rolledBack() || ordinal >= s.partition && (ordinal >= s.state.Frontier || s.nameOf(ordinal) == s.state.OutOfTurn)
}

func (s statefulSet) nameOf(ordinal int) string {
	return s.in.Object.Key().Name + "-" + strconv.Itoa(ordinal)
}

// scaleDown returns the surplus pods that stay for now.
func (s statefulSet) scaleDown() []*Replica {
	if !s.ordered || len(s.surplus) == 0 {
		// Those that serve stand in for members that do not.
		_, serving := splitPods(s.surplus, isDown)
		s.rank(serving)
		return serving[:min(len(serving), s.replicas-s.countAvailable(s.members))]
	}
	last := len(s.surplus) - 1
	if len(s.leaving) == 0 && (s.allAvailable() || s.surplus[last].ReadySince.IsZero()) {
		return s.surplus[:last]
	}
	return s.surplus
}

// nextOutdated returns the pod to replace now, or nil.
func (s statefulSet) nextOutdated(created bool) *Replica {
	outdated, _ := splitPods(s.members, s.isOutdated)
	if !slices.ContainsFunc(outdated, isDown) {
		s.state.Trial = stopwatch{}
	}
	if len(outdated) == 0 || s.rolledBack() || !s.passesPreflight() || created || len(s.leaving) > 0 {
		return nil
	}
	s.state.Cleared = true
	next := outdated[len(outdated)-1]
	_, others := splitPods(s.members, func(pod *Replica) bool { return pod == next })
	if s.countAvailable(others) == s.replicas-1 && (isDown(next) || s.available(next) && len(s.surplus) == 0) {
		s.state.Frontier, s.state.Trial = min(s.state.Frontier, ordinalOf(next)), stopwatch{}
		return next
	}
	if next = s.nextDown(outdated); next != nil {
		s.state.OutOfTurn, s.state.Trial = next.Object.Name, stopwatch{}
	}
	return next
}

func isDown(pod *Replica) bool { return pod.ReadySince.IsZero() }

// nextDown returns a pod that goes out of turn, as it would hold up the very edit that mends it.
func (s statefulSet) nextDown(outdated []*Replica) *Replica {
	down, _ := splitPods(outdated, isDown)
	if s.ordered && len(down) > 0 {
		// Any other could not be made again yet, so nothing would be learnt of the new revision.
		if down = down[:1]; s.countAvailable(s.members[:slices.Index(s.members, down[0])]) < ordinalOf(down[0])-s.first {
			return nil
		}
	}
	updated, _ := s.byRevision(s.members, s.declared)
	// The pods of a set that was never ready may need each other to get so.
	nothingToLose := s.state.Good == nil
	trusted := nothingToLose || s.fallback() == nil || s.countAvailable(updated) == len(updated)
	if len(down) == 0 || !trusted {
		return nil
	}
	for _, pod := range slices.Backward(down) {
		if pod.Problem.Failing || !s.isOf(pod, s.state.Good) {
			return pod
		}
	}
	if s.overdue(&s.state.Trial, startPatience, nil) {
		return down[len(down)-1]
	}
	return nil
}

// addSetIdentity gives a nameless model pod what all pods of the set share.
func addSetIdentity(model *corev1.Pod, set *appsv1.StatefulSet) {
	model.Spec.Subdomain = set.Spec.ServiceName
	for i := range set.Spec.VolumeClaimTemplates {
		name := set.Spec.VolumeClaimTemplates[i].Name
		model.Spec.Volumes = append(
			slices.DeleteFunc(model.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == name }),
			corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name + "-"}}},
		)
	}
}

// member makes the pod with an ordinal, from a model that has another or none.
func (s statefulSet) member(of *revision, ordinal int) Pod {
	index := strconv.Itoa(ordinal)
	made := s.instance(of, s.nameOf(ordinal))
	pod := made.Object
	pod.Spec.Hostname = pod.Name
	pod.Labels[appsv1.StatefulSetPodNameLabel], pod.Labels[appsv1.PodIndexLabel] = pod.Name, index
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		if claim := volume.PersistentVolumeClaim; claim != nil && claim.ClaimName == volume.Name+"-"+of.Pod.Name {
			claim.ClaimName = volume.Name + "-" + pod.Name
		}
	}
	return made
}
