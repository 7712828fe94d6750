package podspec

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"podagent/manifests"
)

// Data is a ConfigMap or a Secret at one moment. It is never changed.
type Data struct {
	manifests.Object
	// Digest names it by its content.
	Digest string
}

// NewData takes a ConfigMap or a Secret.
func NewData(object manifests.Object) *Data {
	// API types always encode. Empty values count here, so this is not canonicalJSON.
	encoded, _ := json.Marshal(object)
	sum := sha256.Sum256(encoded)
	return &Data{Object: object, Digest: hex.EncodeToString(sum[:])}
}

// text returns the values that may go into variables.
func (d *Data) text() map[string][]byte {
	values := map[string][]byte{}
	if d.Secret != nil {
		maps.Copy(values, d.Secret.Data)
		return values
	}
	for key, value := range d.ConfigMap.Data {
		values[key] = []byte(value)
	}
	return values
}

// files returns the values that may go into files.
func (d *Data) files() map[string][]byte {
	values := d.text()
	if d.ConfigMap != nil {
		maps.Copy(values, d.ConfigMap.BinaryData)
	}
	return values
}

// Snapshot is those of a pod's ConfigMaps and Secrets that exist. Nil is empty.
type Snapshot struct {
	all []*Data
}

// NewSnapshot gathers what pod refers to. It returns previous if that is the same.
func NewSnapshot(pod *corev1.Pod, find func(manifests.Key) *Data, previous *Snapshot) *Snapshot {
	var all []*Data
	for _, key := range References(pod) {
		if data := find(key); data != nil {
			all = append(all, data)
		}
	}
	if next := (&Snapshot{all}); !next.Equal(previous) {
		return next
	}
	return previous
}

// SnapshotOf holds objects that a snapshot held before, in their order.
func SnapshotOf(all []*Data) *Snapshot { return &Snapshot{all} }

// All lists the objects.
func (s *Snapshot) All() []*Data {
	if s == nil {
		return nil
	}
	return s.all
}

// Digests names the objects.
func (s *Snapshot) Digests() []string {
	var digests []string
	for _, data := range s.All() {
		digests = append(digests, data.Digest)
	}
	return digests
}

// Equal compares by content.
func (s *Snapshot) Equal(other *Snapshot) bool {
	return slices.Equal(s.Digests(), other.Digests())
}

// Find returns nil for an object that does not exist.
func (s *Snapshot) Find(key manifests.Key) *Data {
	for _, data := range s.All() {
		if data.Key() == key {
			return data
		}
	}
	return nil
}

// References lists the ConfigMaps and Secrets that a pod names, each once and in a fixed order.
func References(pod *corev1.Pod) []manifests.Key {
	var keys []manifests.Key
	add := func(ref reference) {
		if ref.kind != "" {
			keys = append(keys, ref.in(pod))
		}
	}
	for _, secret := range pod.Spec.ImagePullSecrets {
		add(reference{kind: manifests.KindSecret, name: secret.Name})
	}
	for _, member := range Members(pod) {
		for _, from := range member.EnvFrom {
			add(envFromReference(from))
		}
		for _, variable := range member.Env {
			ref, _ := keyReference(variable.ValueFrom)
			add(ref)
		}
	}
	for i := range pod.Spec.Volumes {
		projections, _ := projectionsOf(&pod.Spec.Volumes[i])
		for _, projection := range projections {
			ref, _ := projectionReference(projection)
			add(ref)
		}
	}
	slices.SortFunc(keys, func(a, b manifests.Key) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return slices.Compact(keys)
}

// Claims lists the names of the claims that a pod's volumes use.
func Claims(pod *corev1.Pod) []string {
	var names []string
	for i := range pod.Spec.Volumes {
		if claim := pod.Spec.Volumes[i].PersistentVolumeClaim; claim != nil {
			names = append(names, claim.ClaimName)
		}
	}
	return names
}

// MarshalJSON writes the objects themselves.
func (s *Snapshot) MarshalJSON() ([]byte, error) {
	objects := []manifests.Object{}
	for _, data := range s.All() {
		objects = append(objects, data.Object)
	}
	return json.Marshal(objects)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (s *Snapshot) UnmarshalJSON(encoded []byte) error {
	var objects []manifests.Object
	err := json.Unmarshal(encoded, &objects)
	s.all = nil
	for _, object := range objects {
		s.all = append(s.all, NewData(object))
	}
	return err
}
