package view

import (
	"hash/maphash"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podagent/manifests"
)

// Versions gives out resource versions. It keeps a digest of each object and
// not the object. Its zero value is ready; it is not safe for concurrent use.
type Versions struct {
	seed  maphash.Seed
	last  uint64
	kinds map[manifests.Kind]*kindVersions
}

type kindVersions struct {
	list    uint64
	objects map[types.NamespacedName]stamp
}

type stamp struct{ digest, version uint64 }

// Stamp sets the version of each of a kind's objects, and returns that of the list.
func (v *Versions) Stamp(kind manifests.Kind, objects []Object) uint64 {
	stamps := v.of(kind)
	for _, object := range objects {
		v.StampOne(kind, object)
	}
	if len(objects) < len(stamps.objects) {
		listed := make(map[types.NamespacedName]stamp, len(objects))
		for _, object := range objects {
			listed[nameOf(object)] = stamps.objects[nameOf(object)]
		}
		stamps.objects, stamps.list = listed, v.next()
	}
	return stamps.list
}

// StampOne sets the version of one object, and tells nothing of the others of its kind.
// Only Stamp forgets those that are gone, so it should be the first to see a new one.
func (v *Versions) StampOne(kind manifests.Kind, object Object) {
	stamps := v.of(kind)
	// API types always encode, and with their maps sorted.
	encoded, _ := object.Value.Marshal()
	current, existed := stamps.objects[nameOf(object)]
	if digest := maphash.Bytes(v.seed, encoded); !existed || current.digest != digest {
		current = stamp{digest, v.next()}
		stamps.objects[nameOf(object)], stamps.list = current, current.version
	}
	object.Value.SetResourceVersion(strconv.FormatUint(current.version, 10))
}

// Knows reports whether an object has been given a version.
func (v *Versions) Knows(key manifests.Key) bool {
	_, known := v.of(key.Kind).objects[types.NamespacedName{Namespace: key.Namespace, Name: key.Name}]
	return known
}

func (v *Versions) of(kind manifests.Kind) *kindVersions {
	if v.kinds == nil {
		// Starting from the clock keeps versions growing across restarts with nothing stored.
		v.seed, v.last, v.kinds = maphash.MakeSeed(), uint64(max(time.Now().UnixMicro(), 0)), map[manifests.Kind]*kindVersions{}
	}
	if v.kinds[kind] == nil {
		v.kinds[kind] = &kindVersions{list: v.next(), objects: map[types.NamespacedName]stamp{}}
	}
	return v.kinds[kind]
}

func (v *Versions) next() uint64 {
	v.last++
	return v.last
}

func nameOf(object Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.Value.GetNamespace(), Name: object.Value.GetName()}
}
