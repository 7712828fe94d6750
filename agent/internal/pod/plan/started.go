package plan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/pod/podspec"
)

// Executed reports whether a run's program was started, however it ended.
func (r Run) Executed() bool { return r.Reason != container.ReasonStartError }

// LatestOf returns a container's latest run, if that is of the version.
func (o Observed) LatestOf(version *podspec.Version, name string) (Run, bool) {
	runs := o.RunsOf(name)
	if len(runs) == 0 {
		return Run{}, false
	}
	run := runs[0]
	return run, run.Hash == version.Hash(name) && run.ImageID == version.Images[name]
}

// Started reports whether a version's sandbox runs, and each of its containers
// has been executed in it or has no work left.
func (o Observed) Started(version *podspec.Version) bool {
	live := o.LiveSandbox()
	return live.Hash == version.SandboxHash() && !slices.ContainsFunc(version.Members, func(member podspec.Member) bool {
		run, current := o.LatestOf(version, member.Name)
		finished := member.Role == podspec.Main && !run.Running() && run.Stop == "" && version.Pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
		return !current || !run.Executed() || run.Sandbox != live.ID && !finished
	})
}

// NewCode looks at what the containers of pod last executed. It reports whether an image that is not
// among old could write a claim or a host path, and whether one ran at all: with such data, or in a pod that started whole.
func (o Observed) NewCode(pod *corev1.Pod, old map[string]string) (ran, hadData bool) {
	known := slices.Collect(maps.Values(old))
	for _, member := range podspec.Members(pod) {
		if runs := o.RunsOf(member.Name); len(runs) > 0 && runs[0].Executed() && !slices.Contains(known, runs[0].ImageID) {
			ran, hadData = true, hadData || podspec.WritesLastingData(pod, member.Container)
		}
	}
	return hadData || ran && o.ExecutedWhole(pod), hadData
}

// ExecutedWhole reports whether the latest run of each of the pod's containers was executed.
func (o Observed) ExecutedWhole(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(podspec.Members(pod), func(member podspec.Member) bool {
		runs := o.RunsOf(member.Name)
		return len(runs) == 0 || !runs[0].Executed()
	})
}
