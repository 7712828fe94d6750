// Package status words what is known of a pod as a v1 status. It is pure.
package status

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/agent/container"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/manifests"
)

// conditionUpToDate is false while an edit or a restart is not fully in force.
const conditionUpToDate corev1.PodConditionType = "podagent/UpToDate"

// Trouble says why something is not as declared. The zero value is none.
type Trouble struct {
	Reason  string
	Message string
	// Failing tells what has gone wrong from what only takes time.
	Failing bool
}

// Host describes the machine and its runtime.
type Host struct {
	Name        string
	IP          string
	RuntimeName string
}

// Facts is what a worker knows of its pod.
type Facts struct {
	Host     Host
	Observed plan.Observed
	// Applied is the version in force, or nil. Its Images must not be read.
	Applied  *podspec.Version
	Expired  bool
	Outlooks map[string]plan.Outlook
	// Busy is set while a step or a pull is under way.
	Busy bool
	// Troubles is by container name; the empty name is the whole pod.
	Troubles map[string]Trouble
	// Pending is what holds up an edit.
	Pending Trouble
	// Blind says why Observed may be out of date.
	Blind Trouble
}

// Report is a pod's status at one moment.
type Report struct {
	container.PodIdentity
	Object   *corev1.Pod
	Sandbox  corev1.ContainerStatus
	Observed plan.Observed
	Owner    manifests.Key
	// Applied is the version in force, or nil. Its Images must not be read.
	Applied *podspec.Version
	// UpToDate is set when that version is the declared one, and no older container runs.
	UpToDate bool
	// Ready is as last seen, also while the pod cannot be seen or is being removed.
	Ready bool
	// Unseen is set while the status may be out of date.
	Unseen bool
	// Claims names the claims that the pod uses or is about to.
	Claims []string
	// Opaque is set while it is unknown what the pod's containers have mounted.
	Opaque bool
	// Unsettled is zero once the declared version is ready or has succeeded.
	Unsettled Trouble
	// Final is set when waiting cannot settle the pod.
	Final bool
	Busy  bool
}

// Build reports on a pod. removedAt is zero unless it is being removed.
func Build(declared podspec.Declaration, removedAt time.Time, facts Facts) *Report {
	b := builder{Facts: facts, declared: declared, removed: !removedAt.IsZero()}
	pod := b.object(removedAt)
	if b.members = podspec.Members(pod); b.Applied != nil {
		b.members = b.Applied.Members
	}
	found := b.containers(&pod.Status)
	pod.Status.Phase = b.phase(found)
	whole, outdated := b.wholePod(), b.outdated()
	upToDate := outdated.Reason == ""
	if declared.RolledBack != "" && !b.removed {
		outdated = Trouble{Reason: "RolledBack", Message: declared.RolledBack, Failing: true}
	}
	var stale Trouble
	if declared.Stale != "" {
		stale = Trouble{Reason: "ManifestUnusable", Message: "the last good version goes on: " + declared.Stale}
	}
	b.describe(pod, cmp.Or(whole, found.notReady), found.uninitialised, cmp.Or(outdated, stale))

	report := &Report{PodIdentity: declared.PodIdentity, Object: pod, Sandbox: b.sandbox(), Observed: b.Observed, Claims: b.claims(), Busy: b.Busy}
	report.Owner, report.Applied, report.UpToDate = declared.Owner, b.Applied, upToDate
	report.Ready, report.Unseen = found.notReady.Reason == "" && b.Observed.AnyRunning(), b.Blind.Reason != ""
	report.Opaque = b.Applied == nil && (b.Blind.Reason != "" || b.Observed.AnyRunning())
	report.Unsettled = cmp.Or(whole, worse(outdated, found.notDone))
	report.Final = pod.Status.Phase == corev1.PodFailed && upToDate || (declared.RolledBack != "" && upToDate && found.notDone.Reason == "")
	pod.Status.Reason, pod.Status.Message = report.Unsettled.Reason, report.Unsettled.Message
	return report
}

func (b builder) claims() []string {
	var names []string
	if b.declared.Pod != nil {
		names = podspec.Claims(b.declared.Pod)
	}
	if b.Applied != nil {
		names = append(names, podspec.Claims(b.Applied.Pod)...)
	}
	for _, run := range b.Observed.Runs {
		names = append(names, run.Claims...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

type builder struct {
	Facts
	declared podspec.Declaration
	removed  bool
	members  []podspec.Member
}

// worse keeps the first trouble, unless only the second is a failure.
func worse(first, second Trouble) Trouble {
	if first.Reason == "" || (second.Failing && !first.Failing) {
		return second
	}
	return first
}

// object copies the declared pod, shallowly, with what the agent adds to it.
func (b builder) object(removedAt time.Time) *corev1.Pod {
	pod := corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}}
	switch {
	case b.declared.Pod != nil:
		pod = *b.declared.Pod
	case b.Applied != nil:
		pod = *b.Applied.Pod
	default:
		for _, run := range b.Observed.Runs {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: run.Name, Image: run.Image})
		}
		pod.Spec.Containers = slices.CompactFunc(pod.Spec.Containers, func(a, b corev1.Container) bool { return a.Name == b.Name })
	}
	pod.Name, pod.Namespace, pod.UID = b.declared.Name, b.declared.Namespace, b.declared.UID
	pod.CreationTimestamp = metav1.NewTime(b.declared.Created)
	if b.removed {
		pod.DeletionTimestamp = &metav1.Time{Time: removedAt}
	}
	annotations := map[string]string{}
	maps.Copy(annotations, pod.Annotations)
	annotations["kubernetes.io/config.source"] = b.declared.Source
	pod.Annotations = annotations
	pod.Spec.NodeName = b.Host.Name
	pod.Status = corev1.PodStatus{}
	return &pod
}

// wholePod is the trouble that outweighs anything about single containers.
func (b builder) wholePod() Trouble {
	switch {
	case b.Blind.Reason != "":
		return b.Blind
	case b.Expired && !b.removed:
		return Trouble{Reason: string(plan.CauseDeadline), Message: plan.CauseDeadline.Describe(), Failing: true}
	case !b.removed:
		return Trouble{}
	}
	terminating := Trouble{Reason: "Terminating", Message: "the pod is being removed"}
	for _, name := range slices.Sorted(maps.Keys(b.Troubles)) {
		if trouble := b.Troubles[name]; trouble.Failing {
			terminating.Message += ": " + trouble.Message
			terminating.Failing = true
			break
		}
	}
	return terminating
}

func (b builder) outdated() Trouble {
	updating := Trouble{Reason: "Updating", Message: "the declared version is being started"}
	switch {
	case b.removed:
		return Trouble{}
	case b.declared.Pod == nil:
		return Trouble{
			Reason:  "NotDeclared",
			Message: "the pod was found running with no stored declaration, so it cannot be restarted: declare it again, or delete it",
			Failing: true,
		}
	case b.Pending.Reason != "":
		return b.Pending
	case b.Applied == nil || b.Applied.Pod != b.declared.Pod || b.Applied.Config != b.declared.Config || b.Applied.Restart != b.declared.Restart.ID:
		return updating
	}
	if len(b.members) == 0 && b.Observed.LiveSandbox().Hash != b.Applied.SandboxHash() {
		return cmp.Or(b.Troubles[""], updating)
	}
	for _, run := range b.Observed.Runs {
		if run.Running() && (b.Applied.Container(run.Name) == nil || b.Outlooks[run.Name].Stage == plan.Outdated) {
			return cmp.Or(b.Troubles[run.Name], updating)
		}
	}
	return Trouble{}
}
