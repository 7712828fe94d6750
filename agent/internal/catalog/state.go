package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/podspec"
	"podagent/agent/internal/workloads"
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

	UID     types.UID `json:"uid,omitempty"`
	Created time.Time `json:"created,omitzero"`
	// Edits counts the changes to more than its metadata.
	Edits int64 `json:"edits,omitempty"`
	// Applied is kubectl's record of what it last applied. Beside the object, it reaches no hash.
	Applied string `json:"applied,omitempty"`
	// Restart is a pod's.
	Restart podspec.Restart `json:"restart,omitzero"`

	// Owner is the workload or Service that made it, if any.
	Owner Key  `json:"owner,omitzero"`
	Pin   *pin `json:"pin,omitempty"`

	// unguarded is what a bare pod was until an edit asked for rollback, up to the controller's first step.
	unguarded *corev1.Pod

	// State is a controller's.
	State workloads.State `json:"state,omitzero"`
	// NodePorts holds those that a Service was given, by "port/protocol", and filled is the Service with them.
	NodePorts map[string]int32 `json:"nodePorts,omitempty"`
	filled    *corev1.Service
	// Peering is set for a Service of the registry, and yielded holds the host ports that it leaves to others.
	Peering source.Peering `json:"peering,omitempty"`
	yielded []yield

	// twin is the value, from a file or URL, that Object was last found to equal.
	twin metav1.Object

	// data is set for a ConfigMap or a Secret.
	data *podspec.Data
}

func entryOf(pod podspec.Declaration) entry {
	var pinned *pin
	if pod.Owner != (Key{}) {
		pinned = &pin{Digests: pod.Config.Digests(), config: pod.Config}
	}
	return entry{
		Owner: pod.Owner, Pin: pinned,
		Kind: manifests.KindPod, Namespace: pod.Namespace, Name: pod.Name, Source: source.Kind(pod.Source), Origin: pod.Origin,
		Object: manifests.Object{Pod: pod.Pod}, UID: pod.UID, Created: pod.Created, Restart: pod.Restart,
	}
}

func (e *entry) key() Key { return Key{Kind: e.Kind, Namespace: e.Namespace, Name: e.Name} }

func (e *entry) owned() bool { return e.Owner != Key{} }

// declaration has a Config only if that is pinned.
func (e *entry) declaration() podspec.Declaration {
	declared := podspec.Declaration{
		PodIdentity: container.PodIdentity{UID: e.UID, Namespace: e.Namespace, Name: e.Name, Source: string(e.Source)},
		Origin:      e.Origin, Created: e.Created, Pod: e.Pod, Restart: e.Restart, Owner: e.Owner,
	}
	if e.Pin != nil {
		declared.Pod, declared.Config, declared.Images = cmp.Or(e.Pin.Pod, e.Pod), e.Pin.config, e.Pin.Images
	}
	return declared
}

// podOrTemplate is nil for what runs no container.
func (e *entry) podOrTemplate() *corev1.Pod {
	if template := e.Template(); template != nil {
		return podspec.FromTemplate(e.Namespace, e.Name, template)
	}
	return e.Pod
}

// weight is what it counts for against the limit on pods.
func (e *entry) weight() int {
	switch {
	case e.owned(), podspec.IsGateway(e.Name):
		return 0
	case e.Kind == manifests.KindPod:
		return 1
	case e.Kind == "":
		return 0
	}
	return e.PodCount()
}

func (e *entry) setObject(object manifests.Object) {
	if e.Object, e.twin, e.data, e.filled = object, nil, nil, nil; object.ConfigMap != nil || object.Secret != nil {
		e.data = podspec.NewData(object)
	}
}

func (e *entry) holderName() string {
	switch {
	case e.owned():
		return e.Owner.String()
	case e.Source == source.KindAPI:
		return "a post"
	case e.Origin == "":
		return "the " + string(e.Source) + " source"
	}
	return e.Origin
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
	e, exists := s.lookup(key)
	if exists && object.Pod != nil && object.Pod.UID != "" && object.Pod.UID != e.UID {
		s.remove(key)
		exists = false
	}
	result := unchanged
	switch {
	case !exists:
		e, result = entry{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}, created
		e.UID, e.Created = cmp.Or(object.Value().GetUID(), types.UID(uuid.NewString())), wallClock()
	case e.Object != object && e.twin != object.Value() && !equality.Semantic.DeepEqual(e.Object, object):
		result = updated
	case e.Source == kind && e.Origin == origin && slices.Equal(e.Warnings, warnings) && !e.owned():
		// A source offers the same value at every pass, and comparing is slow.
		if kind != source.KindAPI && e.Object != object && e.twin != object.Value() {
			e.twin = object.Value()
			s.note(e)
		}
		return unchanged
	}
	if result == updated && e.Pin == nil && object.RollbackAfter() > 0 {
		e.unguarded = e.Pod
	}
	if result == updated && !sameContent(e.Object, object) {
		e.Edits++
	}
	if result != unchanged {
		e.setObject(object)
	}
	if kind != source.KindAPI {
		e.Applied = ""
	}
	if kind != source.KindEtcd {
		e.Peering = nil
	}
	if e.owned() {
		// If it stays a workload's, putOwned says so again.
		e.Owner, e.Pin = Key{}, nil
	}
	e.Source, e.Origin, e.Warnings = kind, origin, warnings
	s.set(e)
	return result
}

func (s *state) remove(key Key) {
	// A pod may have gone with its owner, and an empty UID would stand for every pod.
	if e, declared := s.lookup(key); declared && key.Kind == manifests.KindPod {
		s.bury(e.declaration())
	}
	s.unset(key)
	if key.Kind == manifests.KindPod {
		return
	}
	for _, pod := range s.ownedBy(key) {
		s.remove(pod)
	}
}

func (s *state) bury(gone podspec.Declaration) {
	gone.Pod, gone.Config, gone.Images = nil, nil, nil
	s.removed[gone.UID], s.changed, s.untold = gone, true, true
}

func (s *state) findData(key Key) *podspec.Data { return s.get(key).data }

// steered reports whether e is a pod whose owner is declared, and so speaks for it.
func (s *state) steered(e entry) bool {
	return e.owned() && s.at(e.Owner) != nil
}

// objection says why object may not be put, whoever asks, and which entry is
// in the way. It is empty if nothing is.
func (s *state) objection(object manifests.Object) (entry, string) {
	if holder, taken := s.uidHolder(object); taken {
		return holder, fmt.Sprintf("pod %s asks for the UID of pod %s: leave the UID out, or change it", object.Key(), holder.key())
	}
	old := s.get(object.Key())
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
	if e, taken := s.podWith(object.Pod.UID); taken && e.key() != object.Key() {
		return e, true
	}
	return entry{}, false
}
