package validate

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/parse/decode"
	"podagent/internal/parse/report"
)

// The fields that a fieldRef may name, besides one label or annotation.
const (
	envFields = "metadata.name metadata.namespace metadata.uid spec.nodeName spec.serviceAccountName " +
		"status.hostIP status.hostIPs status.podIP status.podIPs"
	fileFields = "metadata.name metadata.namespace metadata.uid metadata.labels metadata.annotations"
)

func (v *Validator) env(c *corev1.Container, path *report.Path) {
	for i, variable := range c.Env {
		at := path.Key("env").Index(i)
		v.envName(at.Key("name"), variable.Name)
		if variable.ValueFrom == nil {
			continue
		}
		if variable.Value != "" {
			v.Errorf(at.Key("valueFrom"), "cannot be combined with value")
		}
		v.valueFrom(variable.ValueFrom, at.Key("valueFrom"))
	}
	for i, source := range c.EnvFrom {
		at := path.Key("envFrom").Index(i)
		if source.Prefix != "" {
			v.envName(at.Key("prefix"), source.Prefix)
		}
		v.exactlyOne(at, "configMapRef and secretRef", source.ConfigMapRef != nil, source.SecretRef != nil)
		if source.ConfigMapRef != nil {
			v.CheckName(at.Key("configMapRef", "name"), source.ConfigMapRef.Name, ObjectName)
		}
		if source.SecretRef != nil {
			v.CheckName(at.Key("secretRef", "name"), source.SecretRef.Name, ObjectName)
		}
	}
}

// envName does not quote the name, which may be NAME=value.
func (v *Validator) envName(path *report.Path, name string) {
	v.required(path, name)
	if strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' || r == '=' }) {
		v.Errorf(path, `must be printable ASCII without "="`)
	}
}

func (v *Validator) valueFrom(source *corev1.EnvVarSource, path *report.Path) {
	v.oneField(path, "configMapKeyRef, secretKeyRef, fieldRef and resourceFieldRef", source)
	if ref := source.ConfigMapKeyRef; ref != nil {
		v.CheckName(path.Key("configMapKeyRef", "name"), ref.Name, ObjectName)
		v.key(path.Key("configMapKeyRef", "key"), ref.Key)
	}
	if ref := source.SecretKeyRef; ref != nil {
		v.CheckName(path.Key("secretKeyRef", "name"), ref.Name, ObjectName)
		v.key(path.Key("secretKeyRef", "key"), ref.Key)
	}
	v.fieldRef(source.FieldRef, path.Key("fieldRef"), envFields)
	v.resourceRef(source.ResourceFieldRef, path.Key("resourceFieldRef"))
}

func (v *Validator) key(path *report.Path, key string) {
	v.required(path, key)
	if err := decode.CheckKey(key); err != nil {
		v.Errorf(path, "%v", err)
	}
}

func (v *Validator) fieldRef(ref *corev1.ObjectFieldSelector, path *report.Path, fields string) {
	if ref == nil {
		return
	}
	if ref.APIVersion != "v1" {
		v.Errorf(path.Key("apiVersion"), "must be v1, not %s", report.Quote(ref.APIVersion))
	}
	at := path.Key("fieldPath")
	field, subscript, _ := strings.Cut(ref.FieldPath, "['")
	key, closed := strings.CutSuffix(subscript, "']")
	switch {
	case closed && field == "metadata.labels" && isLabelKey(key), closed && field == "metadata.annotations" && isAnnotationKey(key):
	case closed && (field == "metadata.labels" || field == "metadata.annotations"):
		v.Errorf(at, keyRule)
	default:
		OneOf(v, at, ref.FieldPath, append(strings.Fields(fields), "metadata.labels['KEY']", "metadata.annotations['KEY']")...)
	}
}

func (v *Validator) resourceRef(ref *corev1.ResourceFieldSelector, path *report.Path) {
	if ref == nil {
		return
	}
	if name := ref.ContainerName; name != "" && v.containerNames[name] == nil && !v.Stopped() {
		v.Errorf(path.Key("containerName"), "no container is named %s%s", report.Quote(name), report.Suggest(name, slices.Sorted(maps.Keys(v.containerNames))))
	}
	OneOf(v, path.Key("resource"), ref.Resource,
		"limits.cpu", "limits.memory", "limits.ephemeral-storage", "requests.cpu", "requests.memory", "requests.ephemeral-storage")
	// Printing a quantity changes it, so this prints a copy.
	switch divisor := ref.Divisor.DeepCopy(); {
	case v.Failed(path.Key("resource")):
	case strings.HasSuffix(ref.Resource, ".cpu"):
		OneOf(v, path.Key("divisor"), divisor.String(), "1", "1m")
	default:
		OneOf(v, path.Key("divisor"), divisor.String(), strings.Fields("1 1k 1M 1G 1T 1P 1E 1Ki 1Mi 1Gi 1Ti 1Pi 1Ei")...)
	}
}
