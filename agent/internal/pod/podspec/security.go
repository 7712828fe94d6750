package podspec

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"podagent/agent/container"
)

// Security joins a container's security context with its pod's; the
// container's wins. imageUser is called only if the answer matters.
func (v *Version) Security(spec *corev1.Container, seccompDir string, imageUser func() (string, error)) (container.Security, error) {
	pod, own := cmp.Or(v.Pod.Spec.SecurityContext, &corev1.PodSecurityContext{}), cmp.Or(spec.SecurityContext, &corev1.SecurityContext{})
	security := container.Security{
		SupplementalGroups: slices.Clone(pod.SupplementalGroups),
		Privileged:         isTrue(own.Privileged),
		ReadOnlyRoot:       isTrue(own.ReadOnlyRootFilesystem),
		NoNewPrivileges:    own.AllowPrivilegeEscalation != nil && !*own.AllowPrivilegeEscalation,
		SELinux:            SELinux(v.Pod, spec),
	}
	if pod.FSGroup != nil {
		security.SupplementalGroups = append(security.SupplementalGroups, *pod.FSGroup)
	}
	if own.Capabilities != nil {
		security.AddCapabilities, security.DropCapabilities = names(own.Capabilities.Add), names(own.Capabilities.Drop)
	}
	if profile := cmp.Or(own.SeccompProfile, pod.SeccompProfile); profile != nil {
		security.SeccompUnconfined = profile.Type == corev1.SeccompProfileTypeUnconfined
		if profile.LocalhostProfile != nil {
			security.SeccompProfile = filepath.Join(seccompDir, filepath.Join("/", *profile.LocalhostProfile))
		}
	}
	if profile := AppArmor(v.Pod, spec); profile != nil {
		security.AppArmorProfile, security.AppArmorUnconfined = ptr.Deref(profile.LocalhostProfile, ""), profile.Type == corev1.AppArmorProfileTypeUnconfined
	}

	security.User, security.Group = number(cmp.Or(own.RunAsUser, pod.RunAsUser)), number(cmp.Or(own.RunAsGroup, pod.RunAsGroup))
	nonRoot := isTrue(cmp.Or(own.RunAsNonRoot, pod.RunAsNonRoot))
	user := security.User
	if user == "" && (nonRoot || security.Group != "") {
		fromImage, err := imageUser()
		if err != nil {
			return security, err
		}
		user = cmp.Or(fromImage, "0")
	}
	if security.Group != "" {
		security.User = user
	}
	if nonRoot {
		return security, refuseRoot(user)
	}
	return security, nil
}

// SELinux returns a container's options, which replace its pod's as a whole unless they are empty.
func SELinux(pod *corev1.Pod, spec *corev1.Container) (options corev1.SELinuxOptions) {
	if spec.SecurityContext != nil {
		options = ptr.Deref(spec.SecurityContext.SELinuxOptions, options)
	}
	if pod.Spec.SecurityContext != nil {
		options = cmp.Or(options, ptr.Deref(pod.Spec.SecurityContext.SELinuxOptions, options))
	}
	return options
}

func refuseRoot(user string) error {
	switch uid, err := strconv.ParseUint(user, 10, 32); {
	case err != nil:
		return fmt.Errorf("runAsNonRoot is set, and the image's user %q is a name that may mean root: set runAsUser", user)
	case uid == 0:
		return errors.New("runAsNonRoot is set, and the container would run as root: set runAsUser to another user")
	}
	return nil
}

func number(id *int64) string {
	if id == nil {
		return ""
	}
	return strconv.FormatInt(*id, 10)
}

func names(capabilities []corev1.Capability) []string {
	var all []string
	for _, capability := range capabilities {
		all = append(all, string(capability))
	}
	return all
}
