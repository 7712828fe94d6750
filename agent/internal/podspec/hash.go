package podspec

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"podagent/manifests"
)

// Hashes are stored in labels and compared across releases. A change to what
// goes into them restarts every container on upgrade.

type hashes struct{ spec, whole string }

func (v *Version) hashContainer(member Member) hashes {
	spec := hashSpec(v.Pod, member)
	if reads := v.reads(member.Container); len(reads) > 0 {
		return hashes{spec, digest(append([]byte(spec), reads...))}
	}
	return hashes{spec, spec}
}

func hashSpec(pod *corev1.Pod, member Member) string {
	declared := struct {
		Container *corev1.Container              `json:"container"`
		Init      bool                           `json:"init,omitempty"`
		Volumes   map[string]corev1.VolumeSource `json:"volumes"`
		Security  *corev1.PodSecurityContext     `json:"security"`
		DNS       *corev1.PodDNSConfig           `json:"dns"`
		OnlyDNS   bool                           `json:"onlyDNS,omitempty"`
	}{
		member.DeepCopy(), member.Role == Init, map[string]corev1.VolumeSource{},
		pod.Spec.SecurityContext, pod.Spec.DNSConfig, pod.Spec.DNSPolicy == corev1.DNSNone,
	}
	resources := declared.Container.Resources
	for _, list := range []corev1.ResourceList{resources.Limits, resources.Requests} {
		for name, amount := range list {
			list[name] = plain(amount)
		}
	}
	for _, volume := range MountedVolumes(pod, member.Container) {
		source := volume.VolumeSource.DeepCopy()
		if source.EmptyDir != nil && source.EmptyDir.SizeLimit != nil {
			*source.EmptyDir.SizeLimit = plain(*source.EmptyDir.SizeLimit)
		}
		declared.Volumes[volume.Name] = *source
	}
	return digest(canonicalJSON(declared))
}

// plain writes an amount in one notation, since 1Ki and 1024 are the same.
func plain(amount resource.Quantity) resource.Quantity {
	return *resource.NewDecimalQuantity(*amount.AsDec(), resource.DecimalSI)
}

// reads encodes what a container takes from outside its own spec and only a
// restart can change. Addresses and other facts of the moment stay out.
func (v *Version) reads(spec *corev1.Container) []byte {
	r := v.reader(Facts{})
	r.withoutConfig = v.Pod.Annotations[manifests.RestartOnConfigChange] == "false"
	r.withoutDownwardFiles = true

	// A version that lacks config never runs, so its hash does not matter.
	var reads []byte
	env, _ := r.environment(spec)
	literal, _ := r.environment(&corev1.Container{Env: slices.DeleteFunc(slices.Clone(spec.Env), func(e corev1.EnvVar) bool { return e.ValueFrom != nil })})
	if !maps.Equal(env, literal) {
		for _, variable := range env.list() {
			reads = fmt.Appendf(reads, "%q=%q\n", variable.Name, variable.Value)
		}
	}
	files, _ := r.files(spec)
	for i, mount := range spec.VolumeMounts {
		under := path.Clean(mount.SubPath + env.expand(mount.SubPathExpr))
		shown := slices.DeleteFunc(slices.Clone(files[mount.Name]), func(file File) bool { return !strings.HasPrefix(file.Path+"/", under+"/") })
		// An expression that matches nothing may need a fact of the moment.
		if under == "." || (len(shown) == 0 && mount.SubPathExpr != "") {
			shown = files[mount.Name]
		}
		for _, file := range shown {
			reads = fmt.Appendf(reads, "%d %q %x\n", i, file.Path, sha256.Sum256(file.Data))
		}
	}
	return reads
}

func hashSandbox(pod *corev1.Pod) string {
	config := Sandbox(pod)
	var lines []string
	for _, port := range config.Ports {
		lines = append(lines, fmt.Sprintf("%s %d %d %s", port.HostIP, port.HostPort, port.ContainerPort, port.Protocol))
	}
	for _, sysctl := range config.Sysctls {
		lines = append(lines, sysctl.Name+"="+sysctl.Value)
	}
	shared := config.Namespaces
	for name, set := range map[string]bool{"hostNetwork": shared.HostNetwork, "hostIPC": shared.HostIPC, "hostPID": shared.HostPID, "podPID": shared.PodPID} {
		if set {
			lines = append(lines, name)
		}
	}
	slices.Sort(lines)
	return digest([]byte(config.Hostname + "\n" + strings.Join(lines, "\n")))
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

// canonicalJSON sorts keys and drops empty members, so that the result does
// not depend on the order of a struct's fields or on fields added later.
func canonicalJSON[T any](value T) []byte {
	// API types always encode, and what was just encoded always decodes.
	encoded, _ := json.Marshal(value)
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	var tree any
	_ = decoder.Decode(&tree)
	prune(tree)
	encoded, _ = json.Marshal(tree)
	return encoded
}

// prune drops empty members from the objects in tree, and reports whether the
// tree itself is then empty.
func prune(tree any) bool {
	switch node := tree.(type) {
	case map[string]any:
		for key, member := range node {
			if prune(member) {
				delete(node, key)
			}
		}
		return len(node) == 0
	case []any:
		for _, item := range node {
			prune(item)
		}
		return len(node) == 0
	default:
		return node == nil || node == ""
	}
}
