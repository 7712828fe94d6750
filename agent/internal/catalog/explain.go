package catalog

import (
	"cmp"
	"maps"
	"slices"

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
		before, after := w.catalog.entries[key], w.next.entries[key]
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

func explain(before, after entry, old, edited *podspec.Version) []podspec.Change {
	const template = "spec.template."
	switch kind := cmp.Or(after.Kind, before.Kind); {
	case kind == manifests.KindPod && old != nil && edited != nil && before.UID != after.UID:
		return everyContainer(edited, podspec.ActionReplace, "metadata.uid")
	case kind == manifests.KindPod:
		return podspec.Explain(old, edited, "")
	case kind == manifests.KindCronJob && edited != nil:
		// The edit reaches the next run, and no container that exists.
		return nil
	case old == nil || edited == nil:
		return podspec.Explain(old, edited, template)
	case kind == manifests.KindJob:
		// A Job's pods keep their config.
		return podspec.Explain(podspec.NewVersion(old.Pod, nil, ""), podspec.NewVersion(edited.Pod, nil, ""), template)
	}

	// A workload replaces whole pods, so one container's change reaches the others.
	changes, causes := podspec.Explain(old, edited, template), podspec.Differences(old.Pod, edited.Pod, template)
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
	if after.PodCount() > before.PodCount() {
		changes = append(changes, everyContainer(edited, podspec.ActionStart, "spec.replicas")...)
	} else if after.PodCount() < before.PodCount() {
		changes = append(changes, everyContainer(old, podspec.ActionStop, "spec.replicas")...)
	}
	return changes
}

func everyContainer(version *podspec.Version, action podspec.Action, causes ...string) []podspec.Change {
	var changes []podspec.Change
	for _, member := range version.Members {
		changes = append(changes, podspec.Change{Container: member.Name, Action: action, Causes: causes})
	}
	return changes
}
