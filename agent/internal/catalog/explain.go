package catalog

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"podagent/agent/internal/podspec"
	"podagent/manifests"
)

// Change is what a write would do to one container of a pod, or of each pod of a workload.
type Change struct {
	Object Key
	podspec.Change
}

// Changes compares what the write declares with what is declared now.
func (w *Write) Changes() []Change {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(w.catalog.entries)), maps.Keys(w.next.entries))
	slices.SortFunc(keys, compareKeys)
	var changes []Change
	for _, key := range slices.Compact(keys) {
		before, after := w.catalog.get(key), w.next.get(key)
		if before.owned() && !slices.Contains(w.Removed, key) {
			continue
		}
		for _, change := range explain(before, after, w.catalog.version(before), w.next.version(after)) {
			changes = append(changes, Change{key, change})
		}
	}
	return changes
}

// version is nil for what runs no container.
func (s *state) version(e entry) *podspec.Version {
	pod := e.podOrTemplate()
	if pod == nil {
		return nil
	}
	return podspec.NewVersion(pod, podspec.NewSnapshot(pod, s.findData, nil), "")
}

const templatePath = "spec.template."

func explain(before, after entry, old, edited *podspec.Version) []podspec.Change {
	switch kind := cmp.Or(after.Kind, before.Kind); {
	case kind == manifests.KindPod && old != nil && edited != nil && before.UID != after.UID:
		return everyContainer(edited, podspec.ActionReplace, "metadata.uid")
	case kind == manifests.KindPod:
		return podspec.Explain(old, edited, "")
	case kind == manifests.KindCronJob && edited != nil:
		// The edit reaches the next run, and no container that exists.
		return nil
	case before.PodCount() == 0 && after.PodCount() == 0:
		return nil
	case old == nil || edited == nil:
		return podspec.Explain(old, edited, templatePath)
	case kind == manifests.KindJob:
		// A Job's pods keep their config.
		old, edited = podspec.NewVersion(old.Pod, nil, ""), podspec.NewVersion(edited.Pod, nil, "")
	}

	var changes []podspec.Change
	if before.PodCount() > 0 && after.PodCount() > 0 && !holdsBack(after.Object) {
		changes = replacements(old, edited)
	}
	if after.PodCount() > before.PodCount() {
		changes = append(changes, everyContainer(edited, podspec.ActionStart, countField(before.Object, after.Object))...)
	} else if after.PodCount() < before.PodCount() {
		changes = append(changes, everyContainer(old, podspec.ActionStop, countField(before.Object, after.Object))...)
	}
	return changes
}

// replacements is for a workload, which replaces whole pods: one container's change reaches the others.
func replacements(old, edited *podspec.Version) []podspec.Change {
	changes, causes := podspec.Explain(old, edited, templatePath), podspec.Differences(old.Pod, edited.Pod, templatePath)
	for _, change := range changes {
		if change.Action == podspec.ActionReplace {
			causes = append(causes, change.Causes...)
		}
	}
	for _, change := range everyContainer(edited, podspec.ActionReplace, slices.Compact(slices.Sorted(slices.Values(causes)))...) {
		if len(causes) > 0 && !slices.ContainsFunc(changes, func(own podspec.Change) bool { return own.Container == change.Container }) {
			changes = append(changes, change)
		}
	}
	return changes
}

// holdsBack reports whether a workload leaves all its pods as they are when its template is edited.
func holdsBack(workload manifests.Object) bool {
	switch {
	case workload.Deployment != nil:
		return workload.Deployment.Spec.Paused
	case workload.DaemonSet != nil:
		return workload.DaemonSet.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
	case workload.StatefulSet != nil:
		return workload.StatefulSet.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	}
	return false
}

// countField names the field that changed a workload's number of pods.
func countField(before, after manifests.Object) string {
	switch {
	case after.Job == nil:
		return "spec.replicas"
	case *before.Job.Spec.Parallelism != *after.Job.Spec.Parallelism:
		return "spec.parallelism"
	}
	return "spec.completions"
}

func everyContainer(version *podspec.Version, action podspec.Action, causes ...string) []podspec.Change {
	var changes []podspec.Change
	for _, member := range version.Members {
		changes = append(changes, podspec.Change{Container: member.Name, Action: action, Causes: causes})
	}
	return changes
}
