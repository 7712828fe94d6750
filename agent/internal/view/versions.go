package view

import (
	"encoding/json"
	"hash/maphash"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/store"
	"podagent/internal/kinds"
	"podagent/manifests"
)

// Reader shows objects with resource versions: one gets a new version when it differs from what
// the last call saw. It keeps a digest of each object and not the object. It is safe for concurrent use.
type Reader struct {
	world func() *World
	seed  maphash.Seed

	// mu makes versions follow the order of the changes. No write holds it while it waits for the disk.
	mu    sync.Mutex
	last  uint64
	kinds map[manifests.Kind]*kindVersions
}

type kindVersions struct {
	list    uint64
	objects map[types.NamespacedName]stamp
	// listed is how many the last list had.
	listed int
}

type stamp struct{ revision, digest, version uint64 }

// NewReader takes a function that returns what the agent knows now.
func NewReader(world func() *World) *Reader {
	// Starting from the clock keeps versions growing across restarts with nothing stored.
	return &Reader{world: world, seed: maphash.MakeSeed(), last: uint64(max(time.Now().UnixMicro(), 0)), kinds: map[manifests.Kind]*kindVersions{}}
}

// List returns a kind's objects, the version of the list, and the World that they are from.
func (r *Reader) List(kind manifests.Kind) ([]Object, uint64, *World) {
	r.mu.Lock()
	defer r.mu.Unlock()
	world := r.world()
	objects := world.Objects(kind)
	return objects, r.stampAll(r.of(kind), objects), world
}

// Find is List for one object, which is nil if there is none.
func (r *Reader) Find(key store.Key) (*Object, *World) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stamps := r.of(key.Kind)
	// Only a list forgets the objects that are gone.
	if len(stamps.objects) > 2*stamps.listed+64 {
		r.stampAll(stamps, r.world().Objects(key.Kind))
	}
	world := r.world()
	object, found := world.find(key)
	if !found {
		return nil, world
	}
	r.stamp(stamps, object)
	return &object, world
}

func (r *Reader) stampAll(stamps *kindVersions, objects []Object) (list uint64) {
	for _, object := range objects {
		r.stamp(stamps, object)
	}
	if stamps.listed = len(objects); len(objects) < len(stamps.objects) {
		listed := make(map[types.NamespacedName]stamp, len(objects))
		for _, object := range objects {
			listed[nameOf(object)] = stamps.objects[nameOf(object)]
		}
		stamps.objects, stamps.list = listed, r.next()
	}
	return stamps.list
}

func (r *Reader) stamp(stamps *kindVersions, object Object) {
	current, existed := stamps.objects[nameOf(object)]
	if object.revision == 0 || object.revision != current.revision {
		if digest := maphash.Bytes(r.seed, encode(object.Value)); !existed || current.digest != digest {
			current.digest, current.version = digest, r.next()
			stamps.list = current.version
		}
		current.revision = object.revision
		stamps.objects[nameOf(object)] = current
	}
	object.Value.SetResourceVersion(strconv.FormatUint(current.version, 10))
}

// encode cannot fail on an API type, and sorts its maps. Those of other projects have no protobuf.
func encode(value kinds.Object) (encoded []byte) {
	if message, fast := value.(interface{ Marshal() ([]byte, error) }); fast {
		encoded, _ = message.Marshal()
	} else {
		encoded, _ = json.Marshal(value)
	}
	return encoded
}

func (r *Reader) of(kind manifests.Kind) *kindVersions {
	if r.kinds[kind] == nil {
		r.kinds[kind] = &kindVersions{list: r.next(), objects: map[types.NamespacedName]stamp{}}
	}
	return r.kinds[kind]
}

func (r *Reader) next() uint64 {
	r.last++
	return r.last
}

func nameOf(object Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.Value.GetNamespace(), Name: object.Value.GetName()}
}
