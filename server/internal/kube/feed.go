package kube

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"podagent/agent"
	"podagent/manifests"
)

const (
	// maxHistory is how many changes of a kind are kept. The latest batch is kept whole.
	maxHistory = 512
	// linger is how long a change is kept, and a feed that nobody reads: time
	// for a client to follow its list with a watch, or to come back after a cut.
	linger = time.Minute
)

type key struct{ namespace, name string }

func keyOf(object agent.Resource) key { return key{object.GetNamespace(), object.GetName()} }

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.namespace, other.namespace), cmp.Compare(k.name, other.name))
}

func versionOf(object agent.Resource) uint64 {
	// The agent gives out only numbers.
	version, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	return version
}

func formatVersion(version uint64) string { return strconv.FormatUint(version, 10) }

// change is what happened to one object. before or after is nil if there was none.
type change struct {
	before, after agent.Resource
	// version is the first that is known to include the change. Several
	// removals, and one other change after them, may share it.
	version uint64
	seen    time.Time
}

// feed turns the agent's lists of one kind into a history of changes. It has no
// goroutine: whoever reads it first brings it up to date for all. Readers keep
// only a version, so one that is slow holds up nothing, and in the end expires.
type feed struct {
	source objectSource
	kind   manifests.Kind

	mu sync.Mutex
	// stale is closed when objects may be out of date, and nil while the feed is idle.
	stale   <-chan struct{}
	objects map[key]agent.Resource
	// history has every change after oldest, up to version.
	history         []change
	oldest, version uint64
	lastRead        time.Time
}

// snapshot returns the sorted objects of a version if exact, else the latest
// ones, with their version. Any version that is too new is one of another agent.
func (f *feed) snapshot(version uint64, exact bool) ([]agent.Resource, uint64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refresh()
	if version > f.version || exact && version < f.oldest {
		return nil, 0, f.expired(version)
	}
	if !exact {
		version = f.version
	}
	undone := map[key]agent.Resource{}
	for _, c := range slices.Backward(f.after(version)) {
		undone[keyOf(cmp.Or(c.before, c.after))] = c.before
	}
	objects := make([]agent.Resource, 0, len(f.objects))
	for id, object := range f.objects {
		if _, changed := undone[id]; !changed {
			objects = append(objects, object)
		}
	}
	for _, object := range undone {
		if object != nil {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b agent.Resource) int { return keyOf(a).compare(keyOf(b)) })
	return objects, version, nil
}

// resume returns where a watch from version goes on. A watch of one object may
// begin at that object's version, however old, since it has missed nothing.
func (f *feed) resume(version uint64, chosen *selection) uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refresh()
	if id, one := chosen.only(); one && f.objects[id] != nil && versionOf(f.objects[id]) <= version {
		return max(version, f.oldest)
	}
	return version
}

// update is the changes that lead to a version.
type update struct {
	changes []change
	version uint64
	// more is closed when there may be others.
	more <-chan struct{}
}

func (f *feed) since(version uint64) (update, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stale == nil || isClosed(f.stale) {
		f.refresh()
	}
	f.lastRead = time.Now()
	if version < f.oldest || version > f.version {
		return update{}, f.expired(version)
	}
	return update{changes: slices.Clone(f.after(version)), version: f.version, more: f.stale}, nil
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (f *feed) after(version uint64) []change {
	at, _ := slices.BinarySearchFunc(f.history, version+1, func(c change, version uint64) int { return cmp.Compare(c.version, version) })
	return f.history[at:]
}

func (f *feed) expired(version uint64) error {
	if version > f.version {
		return failuref(http.StatusGone, "unknown resource version: %d (%d): list again", version, f.version)
	}
	return failuref(http.StatusGone, "too old resource version: %d (%d): list again", version, f.oldest)
}

func (f *feed) refresh() {
	idle := f.stale == nil
	f.stale, f.lastRead = f.source.Changed(), time.Now()
	list := f.source.Objects(f.kind)
	if !idle && list.Version == f.version {
		return
	}
	objects := make(map[key]agent.Resource, len(list.Items))
	for _, item := range list.Items {
		objects[keyOf(item.Value)] = item.Value
	}
	if idle {
		f.oldest = list.Version
		time.AfterFunc(linger, f.tidy)
	} else {
		batch := difference(f.objects, objects, list.Version)
		f.forget(min(len(f.history), len(f.history)+len(batch)-maxHistory))
		f.history = append(f.history, batch...)
	}
	f.objects, f.version = objects, list.Version
}

// forget drops the oldest changes.
func (f *feed) forget(count int) {
	if count > 0 {
		f.oldest = f.history[count-1].version
		f.history = slices.Delete(f.history, 0, count)
	}
}

// tidy lets go of old changes, and of everything once nobody reads.
func (f *feed) tidy() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.lastRead) >= linger {
		f.stale, f.objects, f.history = nil, nil, nil
		return
	}
	old := 0
	for old < len(f.history) && time.Since(f.history[old].seen) >= linger {
		old++
	}
	f.forget(old)
	time.AfterFunc(linger, f.tidy)
}

// difference lists the changes in the order of their versions.
func difference(before, after map[key]agent.Resource, version uint64) []change {
	var removed, others []change
	now := time.Now()
	for id, old := range before {
		switch current := after[id]; {
		case current == nil:
			removed = append(removed, change{before: old, version: version, seen: now})
		case current.GetUID() != old.GetUID():
			removed = append(removed, change{before: old, version: versionOf(current), seen: now})
		}
	}
	for id, current := range after {
		switch old := before[id]; {
		case old == nil || old.GetUID() != current.GetUID():
			others = append(others, change{after: current, version: versionOf(current), seen: now})
		case old.GetResourceVersion() != current.GetResourceVersion():
			others = append(others, change{before: old, after: current, version: versionOf(current), seen: now})
		}
	}
	slices.SortFunc(removed, func(a, b change) int { return keyOf(a.before).compare(keyOf(b.before)) })
	changes := append(removed, others...)
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.version, b.version) })
	return changes
}
