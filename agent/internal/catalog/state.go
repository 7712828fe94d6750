package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/podspec"
	"podagent/agent/source"
	"podagent/manifests"
)

// Key names an object.
type Key = manifests.Key

// PodKey returns the key of a pod.
func PodKey(namespace, name string) Key {
	return Key{Kind: manifests.KindPod, Namespace: namespace, Name: name}
}

// ClaimKey returns the key of a claim.
func ClaimKey(namespace, name string) Key {
	return Key{Kind: manifests.KindClaim, Namespace: namespace, Name: name}
}

// KeyOf returns the key of an identity.
func KeyOf(pod container.PodIdentity) Key { return PodKey(pod.Namespace, pod.Name) }

func compareKeys(a, b Key) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func describe(key Key) string {
	if key.Kind == manifests.KindPod {
		return "pod " + key.String()
	}
	return key.String()
}

// wallClock is the time as it will read after it has been stored.
func wallClock() time.Time { return time.Now().UTC().Round(0) }

// entry is a declared object and who holds it.
type entry struct {
	Kind      manifests.Kind `json:"kind"`
	Namespace string         `json:"namespace"`
	Name      string         `json:"name"`
	Source    source.Kind    `json:"source"`
	// Origin is the file, URL or route within the source; empty if unknown.
	Origin string `json:"origin"`
	// Object is empty for a pod that was found running with no stored state.
	manifests.Object
	// Warnings is kept for posts only: files are read again.
	Warnings []manifests.Problem `json:"warnings,omitempty"`

	// These are a pod's.
	UID     types.UID       `json:"uid,omitempty"`
	Created time.Time       `json:"created,omitzero"`
	Restart podspec.Restart `json:"restart,omitzero"`

	// data is set for a ConfigMap or a Secret.
	data *podspec.Data
}

func entryOf(pod podspec.Declaration) entry {
	return entry{
		Kind: manifests.KindPod, Namespace: pod.Namespace, Name: pod.Name, Source: source.Kind(pod.Source), Origin: pod.Origin,
		Object: manifests.Object{Pod: pod.Pod}, UID: pod.UID, Created: pod.Created, Restart: pod.Restart,
	}
}

func (e *entry) key() Key { return Key{Kind: e.Kind, Namespace: e.Namespace, Name: e.Name} }

func (e *entry) declaration() podspec.Declaration {
	return podspec.Declaration{
		PodIdentity: container.PodIdentity{UID: e.UID, Namespace: e.Namespace, Name: e.Name, Source: string(e.Source)},
		Origin:      e.Origin, Created: e.Created, Pod: e.Pod, Restart: e.Restart,
	}
}

func (e *entry) setObject(object manifests.Object) {
	if e.Object, e.data = object, nil; object.ConfigMap != nil || object.Secret != nil {
		e.data = podspec.NewData(object)
	}
}

func (e *entry) holderName() string {
	switch {
	case e.Source == source.KindAPI:
		return "a post"
	case e.Origin == "":
		return "the " + string(e.Source) + " source"
	}
	return e.Origin
}

// state is what is declared. A write works on a copy until that is on the disk.
type state struct {
	entries map[Key]entry
	removed map[types.UID]podspec.Declaration
	// changed is set while it differs from the disk.
	changed bool
}

// effect is what declaring an object did.
type effect int

const (
	unchanged effect = iota
	created
	updated
)

// put makes an origin the holder of object. An edit of a pod keeps the UID,
// unless the manifest names another, which makes it a new pod.
func (s *state) put(kind source.Kind, origin string, object manifests.Object, warnings []manifests.Problem) effect {
	key := object.Key()
	object.Line = 0
	e, exists := s.entries[key]
	if exists && object.Pod != nil && object.Pod.UID != "" && object.Pod.UID != e.UID {
		s.remove(key)
		exists = false
	}
	result := unchanged
	switch {
	case !exists:
		e, result = entry{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}, created
		if object.Pod != nil {
			e.UID, e.Created = cmp.Or(object.Pod.UID, types.UID(uuid.NewString())), wallClock()
		}
	case e.Object != object && !equality.Semantic.DeepEqual(e.Object, object):
		result = updated
	case e.Source == kind && e.Origin == origin && slices.Equal(e.Warnings, warnings):
		return unchanged
	}
	if result != unchanged {
		e.setObject(object)
	}
	e.Source, e.Origin, e.Warnings = kind, origin, warnings
	s.entries[key], s.changed = e, true
	return result
}

func (s *state) remove(key Key) {
	if e := s.entries[key]; key.Kind == manifests.KindPod {
		s.bury(e.declaration())
	}
	delete(s.entries, key)
	s.changed = true
}

func (s *state) bury(gone podspec.Declaration) {
	gone.Pod, gone.Config = nil, nil
	s.removed[gone.UID], s.changed = gone, true
}

func (s *state) countPods() int {
	count := 0
	for key := range s.entries {
		if key.Kind == manifests.KindPod {
			count++
		}
	}
	return count
}

// objection says why object may not be put, whoever asks, and which entry is
// in the way. It is empty if nothing is.
func (s *state) objection(object manifests.Object) (entry, string) {
	if holder, taken := s.uidHolder(object); taken {
		return holder, fmt.Sprintf("pod %s asks for the UID of pod %s: leave the UID out, or change it", object.Key(), holder.key())
	}
	old := s.entries[object.Key()]
	if before := frozenPart(old.Object); before != nil && !equality.Semantic.DeepEqual(before, frozenPart(object)) {
		return old, fmt.Sprintf("%s is immutable, so it stays as it is: use another name, or remove it first", object.Key())
	}
	return entry{}, ""
}

// frozen is the content that `immutable: true` protects.
type frozen struct {
	Text  map[string]string
	Bytes map[string][]byte
}

func frozenPart(object manifests.Object) *frozen {
	switch configMap, secret := object.ConfigMap, object.Secret; {
	case configMap != nil && configMap.Immutable != nil && *configMap.Immutable:
		return &frozen{configMap.Data, configMap.BinaryData}
	case secret != nil && secret.Immutable != nil && *secret.Immutable:
		return &frozen{Bytes: secret.Data}
	}
	return nil
}

// uidHolder returns the other pod that has the UID which object asks for.
func (s *state) uidHolder(object manifests.Object) (entry, bool) {
	if object.Pod == nil || object.Pod.UID == "" {
		return entry{}, false
	}
	for key, e := range s.entries {
		if e.UID == object.Pod.UID && key != object.Key() {
			return e, true
		}
	}
	return entry{}, false
}
