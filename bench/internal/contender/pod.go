package contender

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// ContainerName is that of each pod's one container.
	ContainerName = "app"
	// MarksMount is where it sees the directory of marks.
	MarksMount = "/marks"

	// With a host in the name, every runtime spells it the same way.
	image = "localhost/podagent-bench:1"
	// nameLabel is what a Service selects a pod by.
	nameLabel = "name"
)

// Pod has one container of the test image.
type Pod struct {
	Name string
	Args []string
	// ProbePort, unless zero, is asked each second whether it is ready.
	ProbePort uint16
}

// manifest is the same for all who read manifests.
func (p Pod) manifest(marksDir string) corev1.Pod {
	var probe *corev1.Probe
	if p.ProbePort != 0 {
		probe = &corev1.Probe{PeriodSeconds: 1, ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(int32(p.ProbePort))}}}
	}
	return corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: p.Name, Labels: map[string]string{nameLabel: p.Name}},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyAlways,
			Containers: []corev1.Container{{
				Name: ContainerName, Image: image, ImagePullPolicy: corev1.PullIfNotPresent, Args: p.Args, ReadinessProbe: probe,
				VolumeMounts: []corev1.VolumeMount{{Name: "marks", MountPath: MarksMount}},
			}},
			Volumes: []corev1.Volume{{
				Name:         "marks",
				VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: marksDir}},
			}},
		},
	}
}
