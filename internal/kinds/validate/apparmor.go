package validate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"podagent/internal/parse/report"
)

// AppArmorAnnotation, with a container's name after it, is the older way to give that a profile.
const AppArmorAnnotation = corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix

const longestProfileName = 4095

// AnnotatedProfile returns the field that a value of AppArmorAnnotation stands for, or nil.
func AnnotatedProfile(value string) *corev1.AppArmorProfile {
	switch name, isLocal := strings.CutPrefix(value, corev1.DeprecatedAppArmorBetaProfileNamePrefix); {
	case isLocal:
		return &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeLocalhost, LocalhostProfile: &name}
	case value == corev1.DeprecatedAppArmorBetaProfileRuntimeDefault:
		return &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeRuntimeDefault}
	case value == corev1.DeprecatedAppArmorBetaProfileNameUnconfined:
		return &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeUnconfined}
	}
	return nil
}

func (v *Validator) appArmor(profile *corev1.AppArmorProfile, path *report.Path) {
	if profile == nil {
		return
	}
	OneOf(v, path.Key("type"), profile.Type, corev1.AppArmorProfileTypeRuntimeDefault, corev1.AppArmorProfileTypeUnconfined, corev1.AppArmorProfileTypeLocalhost)
	name, at := profile.LocalhostProfile, path.Key("localhostProfile")
	switch isLocal := profile.Type == corev1.AppArmorProfileTypeLocalhost; {
	case isLocal && name == nil:
		v.Errorf(at, "is required with type: Localhost")
	case isLocal:
		v.profileName(at, *name)
	case name != nil && !v.Failed(path.Key("type")):
		v.Errorf(at, "needs type: Localhost")
	}
}

func (v *Validator) profileName(at *report.Path, name string) {
	if name == "" || name != strings.TrimSpace(name) || len(name) > longestProfileName {
		v.Errorf(at, "must name a profile, in at most %d characters with no space at either end", longestProfileName)
	}
}

// appArmorAnnotation may differ from the pod's field, which it overrides, but not from the container's.
func (v *Validator) appArmorAnnotation(at *report.Path, name, value string) {
	if v.spec == nil {
		v.Warnf(at, "has no effect here; it belongs in a pod's metadata.annotations")
		return
	}
	var names []string
	var field *corev1.AppArmorProfile
	v.eachContainer(func(c *corev1.Container, _ *report.Path, _ bool) {
		if names = append(names, c.Name); c.Name == name && c.SecurityContext != nil {
			field = c.SecurityContext.AppArmorProfile
		}
	})
	// Manifests that run have slips in this annotation, so only a profile of one's own that is lost is an error.
	profile, complain := AnnotatedProfile(value), v.Warnf
	if profile != nil && profile.LocalhostProfile != nil {
		complain = v.Errorf
	}
	switch {
	case !slices.Contains(names, name):
		complain(at, "has no effect, as no container is named %s%s", report.Quote(name), report.Suggest(name, names))
	case profile == nil && value != "":
		complain(at, "has no effect: write runtime/default, unconfined or localhost/<profile>, not %s", report.Quote(value))
	case field != nil && !equality.Semantic.DeepEqual(field, profile):
		complain(at, "has no effect, as the container's securityContext.appArmorProfile differs; remove one of them")
	case profile != nil && profile.LocalhostProfile != nil:
		v.profileName(at, *profile.LocalhostProfile)
	}
}
