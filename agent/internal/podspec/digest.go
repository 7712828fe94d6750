package podspec

import (
	"fmt"
	"maps"
	"slices"
)

// Digest identifies the pod's labels, annotations and spec, and the config
// that its containers read. Like the other hashes, it outlasts an upgrade.
func (v *Version) Digest() string {
	rest := v.Pod.Spec
	rest.InitContainers, rest.Containers = nil, nil
	text := canonicalJSON(rest)
	for _, member := range v.Members {
		text = fmt.Appendf(text, "\n%s", v.Hash(member.Name))
	}
	// An empty value counts in these, so they cannot go through canonicalJSON.
	for i, entries := range []map[string]string{v.Pod.Labels, v.Pod.Annotations} {
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			text = fmt.Appendf(text, "\n%d %q=%q", i, key, entries[key])
		}
	}
	return digest(text)
}
