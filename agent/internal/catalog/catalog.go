// Package catalog decides which objects are declared. It joins what the sources
// and posts say, keeps the last good version of each on the disk, and is
// the only place where a removal is decided.
package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/podspec"
	"podagent/agent/internal/workloads"
	"podagent/agent/source"
	"podagent/internal/statefile"
	"podagent/manifests"
)

// Catalog is not safe for concurrent use.
type Catalog struct {
	state
	store   *store
	maxPods int
	feeds   []*feed
	// editedUnits holds those whose objects were edited since the last Reconcile.
	editedUnits []*unit
	// stale says why an origin that holds objects cannot be used, as of the last news.
	stale map[place]string
	// releasedAt is when a holder was first seen without its pod.
	releasedAt map[Key]time.Time
	// snapshots holds the config that each pod or template read when last asked.
	snapshots map[Key]*podspec.Snapshot
	statuses  map[Key]workloads.Status
	// listed is set by the first listing; forgotten holds the pods dropped since the last.
	listed    bool
	forgotten []types.UID
}

// Open loads the catalog under root. A damaged store is set aside and returned
// as a problem beside an empty catalog; the pods are then adopted again.
func Open(root string, maxPods int, sources []source.Source) (catalog *Catalog, problem, err error) {
	c := &Catalog{
		maxPods:    maxPods,
		releasedAt: map[Key]time.Time{},
		snapshots:  map[Key]*podspec.Snapshot{},
	}
	for _, s := range sources {
		c.feeds = append(c.feeds, &feed{kind: s.Kind(), location: s.Location()})
	}
	c.store, c.state, err = openStore(filepath.Join(root, storeName))
	switch {
	case errors.Is(err, statefile.ErrDamaged):
		problem = err
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, nil, fmt.Errorf("cannot read the stored pods: %w", err)
	}
	return c, problem, nil
}

// liveConfig is the config that a pod or a template reads, as now declared. It
// keeps its address until that changes.
func (c *Catalog) liveConfig(e entry) *podspec.Snapshot {
	c.snapshots[e.key()] = podspec.NewSnapshot(e.podOrTemplate(), c.findData, c.snapshots[e.key()])
	return c.snapshots[e.key()]
}

// Claims returns the claims that are declared.
func (c *Catalog) Claims() []Key {
	return slices.DeleteFunc(slices.Collect(maps.Keys(c.entries)), func(key Key) bool { return key.Kind != manifests.KindClaim })
}

// Readers returns the bare pods and the workloads that refer to any of the objects.
func (c *Catalog) Readers(objects []Key) []Key {
	if len(objects) == 0 {
		return nil
	}
	var readers []Key
	for key, e := range c.all() {
		if pod := e.podOrTemplate(); pod != nil && !e.owned() && slices.ContainsFunc(podspec.References(pod), func(read Key) bool { return slices.Contains(objects, read) }) {
			readers = append(readers, key)
		}
	}
	slices.SortFunc(readers, compareKeys)
	return readers
}

// Flush stores what sources and adoption have changed, which is in force even
// if this fails, so that a full disk does not freeze the files. It also drops
// the pods that were torn down. A later pod with one of their UIDs must not
// start before that succeeds, or a restarted agent would tear it down too.
func (c *Catalog) Flush(tornDown []types.UID) error {
	next := c.draft()
	for _, uid := range tornDown {
		delete(next.removed, uid)
		next.changed = true
	}
	if err := c.commit(next, len(tornDown) > 0); err != nil {
		return err
	}
	c.forgotten = append(c.forgotten, tornDown...)
	return nil
}

// commit stores a draft and puts it in force.
func (c *Catalog) commit(next *state, removal bool) error {
	if !next.changed {
		return nil
	}
	if err := c.store.save(next, removal); err != nil {
		// The file may have been renamed into place before the failure.
		c.changed = true
		return err
	}
	c.absorb(next)
	c.markSaved()
	return nil
}

func (c *Catalog) tooMany(count int) string {
	if c.maxPods <= 0 || count <= c.maxPods {
		return ""
	}
	return fmt.Sprintf("this would make %d pods, and the limit is %d: remove some, or raise -max_pods", count, c.maxPods)
}

// Running returns, sorted, the bare pods, workloads and Services.
func (c *Catalog) Running() []Key {
	var keys []Key
	for key, e := range c.all() {
		if Runs(key) && !c.steered(e) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, compareKeys)
	return keys
}

// Runs tells an object that makes something run from config and claims.
func Runs(key Key) bool {
	return key.Kind != manifests.KindConfigMap && key.Kind != manifests.KindSecret && key.Kind != manifests.KindClaim
}
