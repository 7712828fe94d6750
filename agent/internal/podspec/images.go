package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// ImagesOf returns the image reference of each container.
func ImagesOf(spec *corev1.PodSpec) []string {
	var images []string
	for _, member := range slices.Concat(spec.InitContainers, spec.Containers) {
		images = append(images, member.Image)
	}
	return images
}
