// Package relabel reads podman's ways to ask that a host path be relabelled for SELinux.
package relabel

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Option is as in "docker run -v". The zero value asks for nothing.
type Option string

const (
	// Shared lets every container use the files, and Private those of one pod.
	Shared  Option = "z"
	Private Option = "Z"
)

const (
	// Annotation keeps the options that were taken off a pod's mount paths, as in
	// "web:/data:Z,web:/etc/app:z". No hash covers it, as none covered them.
	Annotation = "podagent/relabel"
	// PodmanAnnotation has the value <host path>:z. Before podman 4, the path ended the key.
	PodmanAnnotation = "bind-mount-options"
)

var options = []Option{Shared, Private}

// Cut takes the option off the end of a path.
func Cut(path string) (string, Option) {
	for _, option := range options {
		if rest, found := strings.CutSuffix(path, ":"+string(option)); found {
			return rest, option
		}
	}
	return path, ""
}

// Entry is what Annotation holds for one mount.
func Entry(container, mountPath string, option Option) string {
	return container + ":" + mountPath + ":" + string(option)
}

// OfMount returns the option that Annotation keeps for a mount.
func OfMount(annotations map[string]string, container, mountPath string) Option {
	for _, option := range options {
		if strings.Contains(","+annotations[Annotation]+",", ","+Entry(container, mountPath, option)+",") {
			return option
		}
	}
	return ""
}

// FromPodman reads one annotation. The option is empty unless it is a valid PodmanAnnotation.
func FromPodman(key, value string) (hostPath string, option Option) {
	if key == PodmanAnnotation {
		return Cut(value)
	}
	if hostPath, found := strings.CutPrefix(key, PodmanAnnotation+":"); found && slices.Contains(options, Option(value)) {
		return hostPath, Option(value)
	}
	return "", ""
}

// Of returns what a pod asks for a container's mount of a host path.
func Of(pod *corev1.Pod, container, mountPath, hostPath string) Option {
	if option := OfMount(pod.Annotations, container, mountPath); option != "" {
		return option
	}
	for _, key := range []string{PodmanAnnotation, PodmanAnnotation + ":" + hostPath} {
		if path, option := FromPodman(key, pod.Annotations[key]); path == hostPath && option != "" {
			return option
		}
	}
	return ""
}
