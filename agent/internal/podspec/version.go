// Package podspec turns a declared pod into what a runtime is asked to run,
// and into the hashes that tell when that has changed. It does no I/O.
package podspec

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Version is one edit of a pod, resolved so far.
type Version struct {
	Pod *corev1.Pod
	// Restart identifies the last explicit restart; empty if there was none.
	Restart string
	// Images pins each container, by name, to an image ID. A container that
	// lacks one is neither started nor replaced.
	Images map[string]string

	hashes      map[string]string
	sandboxHash string
}

// NewVersion returns a version of pod with no image pinned.
func NewVersion(pod *corev1.Pod, restart string) *Version {
	version := &Version{
		Pod:         pod,
		Restart:     restart,
		Images:      map[string]string{},
		hashes:      map[string]string{},
		sandboxHash: hashSandbox(pod),
	}
	for i := range pod.Spec.Containers {
		spec := &pod.Spec.Containers[i]
		version.hashes[spec.Name] = hashContainer(pod, spec)
	}
	return version
}

// WithRestart returns the version as it is after an explicit restart.
func (v *Version) WithRestart(restart string) *Version {
	restarted := *v
	restarted.Restart = restart
	return &restarted
}

// Hash digests what is declared for a container; empty for an unknown name.
func (v *Version) Hash(name string) string { return v.hashes[name] }

// SandboxHash digests what only a new sandbox can change.
func (v *Version) SandboxHash() string { return v.sandboxHash }

// Container returns the named container's spec, or nil.
func (v *Version) Container(name string) *corev1.Container {
	for i := range v.Pod.Spec.Containers {
		if v.Pod.Spec.Containers[i].Name == name {
			return &v.Pod.Spec.Containers[i]
		}
	}
	return nil
}

// Grace is the time that the pod's containers are given to stop.
func (v *Version) Grace() time.Duration {
	if seconds := v.Pod.Spec.TerminationGracePeriodSeconds; seconds != nil {
		return Seconds(*seconds)
	}
	return Seconds(corev1.DefaultTerminationGracePeriodSeconds)
}

// Seconds converts a declared time, capped so that sums cannot overflow.
func Seconds(seconds int64) time.Duration {
	const year = 365 * 24 * 60 * 60
	return time.Duration(min(seconds, year)) * time.Second
}
