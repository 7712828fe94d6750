package admission

import (
	"cmp"
	"slices"

	"podagent/agent/internal/pod/podspec"
	"podagent/agent/internal/store"
	"podagent/internal/kinds"
	"podagent/manifests"
)

// Change is what a write would do to one container of a pod, or of each pod of a workload.
type Change struct {
	Object Key
	podspec.Change
}

// Changes compares what the write declares with what is declared now. ownNetwork says that the agent runs the pods' network.
func (w *Write) Changes(ownNetwork bool) []Change {
	var keys []Key
	for change := range w.tx.Changes() {
		keys = append(keys, change.Key)
		for _, reader := range w.before.ReadersOf(change.Key) {
			keys = append(keys, reader.Key())
		}
	}
	slices.SortFunc(keys, store.CompareKeys)
	var changes []Change
	for _, key := range slices.Compact(keys) {
		before, after := w.before.Get(key), w.tx.Get(key)
		if before.Owned() && !slices.Contains(w.Removed, key) {
			continue
		}
		for _, change := range explain(before, after, version(w.before, before), version(w.tx.Snapshot, after), ownNetwork) {
			changes = append(changes, Change{key, change})
		}
	}
	return changes
}

// version is nil for what runs no container.
func version(in *store.Snapshot, e store.Entry) *podspec.Version {
	if pod := store.PodOf(e.Object); pod != nil {
		return podspec.NewVersion(pod, in.ConfigOf(e), "")
	}
	return nil
}

const templatePath = "spec.template."

func explain(before, after store.Entry, old, edited *podspec.Version, ownNetwork bool) []podspec.Change {
	switch kind := cmp.Or(after.Kind, before.Kind); {
	case kind == manifests.KindPod && old != nil && edited != nil && before.UID != after.UID:
		return everyContainer(edited, podspec.ActionReplace, "metadata.uid")
	case kind == manifests.KindPod && edited != nil:
		return podspec.Explain(old, edited.After(old, ownNetwork), "")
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
	if before.PodCount() > 0 && after.PodCount() > 0 && !kinds.WorkloadOf(after.Value()).HoldsBack {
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
