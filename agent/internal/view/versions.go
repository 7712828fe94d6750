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
	kinds map[manifests.Kind]kindVersions
}

type kindVersions struct {
	list    uint64
	objects map[types.NamespacedName]stamp
}

type stamp struct{ digest, version uint64 }

// Stamp sets the version of each of a kind's objects, and returns that of the list.
func (v *Versions) Stamp(kind manifests.Kind, objects []Object) uint64 {
	if v.kinds == nil {
		// Starting from the clock keeps versions growing across restarts with nothing stored.
		v.seed, v.last, v.kinds = maphash.MakeSeed(), uint64(max(time.Now().UnixMicro(), 0)), map[manifests.Kind]kindVersions{}
	}
	before, known := v.kinds[kind]
	now := kindVersions{list: before.list, objects: make(map[types.NamespacedName]stamp, len(objects))}
	kept := 0
	for _, object := range objects {
		name := types.NamespacedName{Namespace: object.Value.GetNamespace(), Name: object.Value.GetName()}
		// API types always encode, and with their maps sorted.
		encoded, _ := object.Value.Marshal()
		current, existed := before.objects[name]
		if existed {
			kept++
		}
		if digest := maphash.Bytes(v.seed, encoded); !existed || current.digest != digest {
			v.last++
			current, now.list = stamp{digest, v.last}, v.last
		}
		now.objects[name] = current
		object.Value.SetResourceVersion(strconv.FormatUint(current.version, 10))
	}
	if !known || kept < len(before.objects) {
		v.last++
		now.list = v.last
	}
	v.kinds[kind] = now
	return now.list
}
