package catalog

import (
	"cmp"
	"os"
	"reflect"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/podspec"
	"podagent/agent/internal/workloads"
	"podagent/agent/source"
	"podagent/manifests"
)

// Record is a declared object with what the catalog knows of it. Nothing that it points to may be changed.
type Record struct {
	Key Key
	// Object is empty for a pod that was found running with no stored state.
	manifests.Object
	UID        types.UID
	Created    time.Time
	Generation int64
	// Applied is kubectl's record of what it last applied.
	Applied string
	// Holder is the file or URL that keeps the API from changing it or its owner.
	Holder string
	// Owner is the declared workload that made it, if any.
	Owner  Key
	Status workloads.Status
	// Filled is a Service with its node ports.
	Filled *corev1.Service
}

// Records returns every declared object but the gateways.
func (c *Catalog) Records() map[Key]Record {
	records := make(map[Key]Record, len(c.entries))
	for key, e := range c.all() {
		if !podspec.IsGateway(e.Name) {
			records[key] = c.record(e)
		}
	}
	return records
}

// RecordsOf returns what Records has for keys.
func (c *Catalog) RecordsOf(keys ...Key) map[Key]Record {
	records := map[Key]Record{}
	for _, key := range keys {
		if e, declared := c.lookup(key); declared && !podspec.IsGateway(e.Name) {
			records[key] = c.record(e)
		}
	}
	return records
}

func (c *Catalog) record(e entry) Record {
	record := Record{
		Key: e.key(), Object: e.Object, UID: e.UID, Created: e.Created, Generation: e.Edits + 1, Applied: e.Applied,
		Status: c.statuses[e.key()], Filled: e.filled,
	}
	speaker := e
	if c.steered(e) {
		record.Owner, speaker = e.Owner, c.get(e.Owner)
	}
	if !c.postable(speaker) {
		record.Holder = speaker.holderName()
	}
	return record
}

// Record returns an object as the write would leave it. It is for a write that is not committed.
func (w *Write) Record(key Key) Record {
	e := w.next.get(key)
	if e.Service != nil && e.filled == nil {
		(&Catalog{state: *w.next}).fillNodePorts(&e)
	}
	return w.catalog.record(e)
}

// Put is Merge for one object, with kubectl's record of it. A posted object keeps its origin.
func (c *Catalog) Put(posted manifests.Result, applied string) (*Write, error) {
	w, key, origin := c.begin(), posted.Objects[0].Key(), originMerged
	if old := c.get(key); old.Source == source.KindAPI {
		origin = cmp.Or(old.Origin, origin)
	}
	if err := w.declare(origin, posted); err != nil {
		return nil, err
	}
	if e := w.next.get(key); e.Applied != applied {
		e.Applied = applied
		w.next.set(e)
	}
	return w, nil
}

// SetGrace gives a pod that is being removed a grace period, unless it was given a shorter one.
func (w *Write) SetGrace(uid types.UID, seconds int64) {
	if gone, leaving := w.next.removed[uid]; leaving && (gone.GraceSeconds == nil || seconds < *gone.GraceSeconds) {
		gone.GraceSeconds = &seconds
		w.next.removed[uid], w.next.changed = gone, true
	}
}

// identify serves a store that has no UID or time for e. Both stay the same
// until the store is next written, which keeps them.
func (e *entry) identify(store string) {
	e.UID = DerivedUID(store, e.key().String())
	if info, err := os.Stat(store); err == nil {
		e.Created = info.ModTime().UTC()
	}
}

// DerivedUID is the UID of something that has none stored, and is known by its name within parent.
func DerivedUID(parent, name string) types.UID {
	return types.UID(uuid.NewSHA1(uuid.Nil, []byte(parent+"\x00"+name)).String())
}

// sameContent compares two versions of an object without their metadata.
func sameContent(a, b manifests.Object) bool {
	if a.Value() == nil {
		return true
	}
	before, after := reflect.ValueOf(a.Value()).Elem(), reflect.ValueOf(b.Value()).Elem()
	for i := range before.NumField() {
		if !before.Type().Field(i).Anonymous && !equality.Semantic.DeepEqual(before.Field(i).Interface(), after.Field(i).Interface()) {
			return false
		}
	}
	return true
}
