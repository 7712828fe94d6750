package contender

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// ContainerName is that of each pod's one container.
	ContainerName = "app"
	// MarksMount is where it sees the directory of marks.
	MarksMount = "/marks"

	// With a host in the name, every runtime spells it the same way.
	image = "localhost/podagent-bench:1"
)

// Pod has one container of the test image.
type Pod struct {
	Name string
	Args []string
}

// manifest is the same for all who read manifests.
func (p Pod) manifest(marksDir string) corev1.Pod {
	return corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: p.Name},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyAlways,
			Containers: []corev1.Container{{
				Name: ContainerName, Image: image, ImagePullPolicy: corev1.PullIfNotPresent, Args: p.Args,
				VolumeMounts: []corev1.VolumeMount{{Name: "marks", MountPath: MarksMount}},
			}},
			Volumes: []corev1.Volume{{
				Name:         "marks",
				VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: marksDir}},
			}},
		},
	}
}
