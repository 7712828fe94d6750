package podspec

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Hashes are stored in labels and compared across releases. A change to what
// goes into them restarts every container on upgrade.

func hashContainer(pod *corev1.Pod, spec *corev1.Container) string {
	declared := struct {
		Container *corev1.Container              `json:"container"`
		Volumes   map[string]corev1.VolumeSource `json:"volumes"`
	}{spec.DeepCopy(), map[string]corev1.VolumeSource{}}

	resources := declared.Container.Resources
	for _, list := range []corev1.ResourceList{resources.Limits, resources.Requests} {
		for name, amount := range list {
			// 1Ki and 1024 are one amount.
			list[name] = *resource.NewDecimalQuantity(*amount.AsDec(), resource.DecimalSI)
		}
	}
	for _, volume := range MountedVolumes(pod, spec) {
		declared.Volumes[volume.Name] = volume.VolumeSource
	}
	return digest(canonicalJSON(declared))
}

func hashSandbox(pod *corev1.Pod) string {
	var ports []string
	for _, port := range HostPorts(pod) {
		ports = append(ports, fmt.Sprintf("%s %d %d %s", port.HostIP, port.HostPort, port.ContainerPort, port.Protocol))
	}
	slices.Sort(ports)
	return digest([]byte(Hostname(pod) + "\n" + strings.Join(ports, "\n")))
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
