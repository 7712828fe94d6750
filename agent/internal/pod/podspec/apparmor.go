package podspec

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/kinds/validate"
)

// AppArmor returns the profile that a container's field, its annotation or its pod's field asks for, or nil.
func AppArmor(pod *corev1.Pod, spec *corev1.Container) *corev1.AppArmorProfile {
	return cmp.Or(
		cmp.Or(spec.SecurityContext, &corev1.SecurityContext{}).AppArmorProfile,
		validate.AnnotatedProfile(appArmorAnnotation(pod, spec.Name)),
		cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{}).AppArmorProfile,
	)
}

func appArmorAnnotation(pod *corev1.Pod, container string) string {
	return pod.Annotations[validate.AppArmorAnnotation+container]
}

// FirstAppArmor holds, by container, the AppArmor annotation that a pod began
// with, where that has been edited since. It is part of a stored format.
//
// Containers run whose hash leaves their annotation out, so a hash covers only a change of it.
type FirstAppArmor map[string]string

// Since makes the hashes of a new version tell its annotations from the first ones, and returns it.
func (v *Version) Since(first FirstAppArmor) *Version {
	for name, was := range first {
		own, exists := v.hashes[name]
		if is := appArmorAnnotation(v.Pod, name); exists && is != was {
			if v.FirstAppArmor == nil {
				v.FirstAppArmor = FirstAppArmor{}
			}
			v.FirstAppArmor[name] = was
			v.hashes[name] = hashes{digest([]byte(own.spec + " " + is)), digest([]byte(own.whole + " " + is))}
		}
	}
	return v
}

// firstAppArmor is FirstAppArmor for every container, edited or not.
func (v *Version) firstAppArmor() FirstAppArmor {
	first := FirstAppArmor{}
	for _, member := range v.Members {
		was, edited := v.FirstAppArmor[member.Name]
		if !edited {
			was = appArmorAnnotation(v.Pod, member.Name)
		}
		first[member.Name] = was
	}
	return first
}
