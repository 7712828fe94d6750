package podspec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/manifests"
)

// expansionLimit stops variables that double each other from filling the
// memory. The kernel refuses an argument or variable of this size anyway.
const expansionLimit = 128 << 10

type environment map[string]string

// environment takes envFrom and then env, each in order, and expands a value
// against those before it. Of two variables with one name, the later wins.
func (r reader) environment(spec *corev1.Container) (environment, error) {
	env := environment{}
	if links := r.pod.Spec.EnableServiceLinks; links == nil || *links {
		for _, variable := range r.Services {
			env[variable.Name] = variable.Value
		}
	}
	for _, from := range spec.EnvFrom {
		data, err := r.find(envFromReference(from))
		if err != nil {
			return nil, err
		}
		if data != nil {
			for key, value := range data.text() {
				env[from.Prefix+key] = string(value)
			}
		}
	}
	for _, variable := range spec.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			env[variable.Name] = env.expand(variable.Value)
		case from.FieldRef != nil:
			env[variable.Name] = r.field(from.FieldRef)
		case from.ResourceFieldRef != nil:
			env[variable.Name] = r.amount(from.ResourceFieldRef, spec)
		default:
			if err := r.setFromKey(env, variable); err != nil {
				return nil, err
			}
		}
	}
	for _, variable := range env.list() {
		// The runtime's own refusal would quote the value.
		if strings.ContainsRune(variable.Value, 0) {
			return nil, fmt.Errorf("variable %s of container %s would hold a NUL byte: mount that value as a file", variable.Name, spec.Name)
		}
	}
	return env, nil
}

func (r reader) setFromKey(env environment, variable corev1.EnvVar) error {
	ref, key := keyReference(variable.ValueFrom)
	data, err := r.find(ref)
	if data == nil {
		return err
	}
	value, found := data.text()[key]
	if !found {
		return r.missingKey(ref, key)
	}
	env[variable.Name] = string(value)
	return nil
}

func envFromReference(from corev1.EnvFromSource) reference {
	switch {
	case from.ConfigMapRef != nil:
		return reference{manifests.KindConfigMap, from.ConfigMapRef.Name, isTrue(from.ConfigMapRef.Optional)}
	case from.SecretRef != nil:
		return reference{manifests.KindSecret, from.SecretRef.Name, isTrue(from.SecretRef.Optional)}
	}
	return reference{}
}

func keyReference(from *corev1.EnvVarSource) (ref reference, key string) {
	switch {
	case from == nil:
	case from.ConfigMapKeyRef != nil:
		return reference{manifests.KindConfigMap, from.ConfigMapKeyRef.Name, isTrue(from.ConfigMapKeyRef.Optional)}, from.ConfigMapKeyRef.Key
	case from.SecretKeyRef != nil:
		return reference{manifests.KindSecret, from.SecretKeyRef.Name, isTrue(from.SecretKeyRef.Optional)}, from.SecretKeyRef.Key
	}
	return reference{}, ""
}

func (env environment) list() []container.EnvVar {
	var variables []container.EnvVar
	for _, name := range slices.Sorted(maps.Keys(env)) {
		variables = append(variables, container.EnvVar{Name: name, Value: env[name]})
	}
	return variables
}

// ExpandLiterals expands the arguments of an exec probe. As in Kubernetes,
// those see only the values that stand in the container's spec.
func ExpandLiterals(spec *corev1.Container, command []string) []string {
	env := environment{}
	for _, variable := range spec.Env {
		env[variable.Name] = variable.Value
	}
	return env.expandAll(command)
}

// SubPaths returns the subPath of each of a container's mounts, with subPathExpr expanded.
func (v *Version) SubPaths(spec *corev1.Container, facts Facts) ([]string, error) {
	env, err := v.reader(facts).environment(spec)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(env, func(_, value string) bool { return value == "" })
	paths := make([]string, len(spec.VolumeMounts))
	for i, mount := range spec.VolumeMounts {
		if paths[i] = mount.SubPath; mount.SubPathExpr == "" {
			continue
		}
		var unset []string
		paths[i] = env.expandNoting(mount.SubPathExpr, func(name string) { unset = append(unset, name) })
		if len(unset) > 0 {
			err = fmt.Errorf("the subPathExpr of %s needs a value for %s", mount.MountPath, strings.Join(unset, ", "))
		}
	}
	return paths, err
}

func (env environment) expandAll(texts []string) []string {
	var expanded []string
	for _, text := range texts {
		expanded = append(expanded, env.expand(text))
	}
	return expanded
}

// expand replaces $(NAME) by its value and $$ by $. Anything else, a reference
// to an unknown name included, stays as it is.
func (env environment) expand(text string) string { return env.expandNoting(text, func(string) {}) }

func (env environment) expandNoting(text string, unknown func(name string)) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "$")
		if !found || out.Len() > expansionLimit {
			return out.String() + text
		}
		out.WriteString(before)
		replacement, used := env.reference(rest, unknown)
		out.WriteString(replacement)
		text = rest[used:]
	}
}

// reference reads what follows a $, and returns the text for both and the
// number of bytes read.
func (env environment) reference(rest string, unknown func(name string)) (string, int) {
	if strings.HasPrefix(rest, "$") {
		return "$", 1
	}
	if !strings.HasPrefix(rest, "(") {
		return "$", 0
	}
	end := strings.IndexByte(rest, ')')
	if end < 0 {
		return "$", 0
	}
	if value, found := env[rest[1:end]]; found {
		return value, end + 1
	}
	unknown(rest[1:end])
	return "$" + rest[:end+1], end + 1
}
