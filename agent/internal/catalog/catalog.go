// Package catalog decides which objects are declared. It joins what the sources
// and posts say, keeps the last good version of each on the disk, and is
// the only place where a removal is decided.
package catalog

import (
	"cmp"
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

const (
	storeName    = "catalog.json"
	storeVersion = 1
)

// stored is the format on the disk. One file holds it all, so that a post
// applies whole or not at all.
type stored struct {
	Objects []entry `json:"objects"`
	// Config holds, by digest, the config that pods are pinned to.
	Config map[string]manifests.Object `json:"config,omitempty"`
	// Removed holds the pods whose removal was decided and is not finished.
	Removed []podspec.Declaration `json:"removed"`
}

// Catalog is not safe for concurrent use.
type Catalog struct {
	state
	path    string
	maxPods int
	feeds   []*feed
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
		state:      state{entries: map[Key]entry{}, removed: map[types.UID]podspec.Declaration{}},
		path:       filepath.Join(root, storeName),
		maxPods:    maxPods,
		releasedAt: map[Key]time.Time{},
		snapshots:  map[Key]*podspec.Snapshot{},
	}
	for _, s := range sources {
		c.feeds = append(c.feeds, &feed{kind: s.Kind(), location: s.Location()})
	}
	loaded, err := statefile.Load[stored](c.path, storeVersion)
	switch {
	case errors.Is(err, statefile.ErrDamaged):
		problem = err
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, nil, fmt.Errorf("cannot read the stored pods: %w", err)
	}
	config := map[string]*podspec.Data{}
	for digest, object := range loaded.Config {
		config[digest] = podspec.NewData(object)
	}
	for _, e := range loaded.Objects {
		if e.Pin != nil {
			var pinned []*podspec.Data
			for _, digest := range e.Pin.Digests {
				if config[digest] != nil {
					pinned = append(pinned, config[digest])
				}
			}
			e.Pin.config = podspec.SnapshotOf(pinned)
			e.Pin.Digests = e.Pin.config.Digests()
		}
		if e.UID == "" {
			e.identify(c.path)
		}
		e.setObject(e.Object)
		c.entries[e.key()] = e
	}
	for _, gone := range loaded.Removed {
		c.removed[gone.UID] = gone
	}
	return c, problem, nil
}

// Declared returns the pods that should run.
func (c *Catalog) Declared() []podspec.Declaration {
	stale := map[place]string{}
	for _, report := range c.Reports() {
		if report.State == Stale {
			stale[place{report.Source, report.Origin}] = report.Errors[0].String()
		}
	}
	var declared []podspec.Declaration
	for key, e := range c.entries {
		if e.Kind != manifests.KindPod {
			continue
		}
		pod, f := e.declaration(), c.feed(e.Source)
		pod.Unconfirmed, pod.Stale = f != nil && !f.read, stale[place{e.Source, e.Origin}]
		if e.Pod != nil && e.Pin == nil {
			pod.Config = c.liveConfig(e)
		}
		if state := c.statuses[key]; state.Phase == workloads.RolledBack {
			pod.RolledBack = cmp.Or(state.Message, "the declared version did not become ready")
		}
		declared = append(declared, pod)
	}
	maps.DeleteFunc(c.snapshots, func(key Key, _ *podspec.Snapshot) bool { return c.entries[key].Kind == "" })
	return declared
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
	for key, e := range c.entries {
		if pod := e.podOrTemplate(); pod != nil && !e.owned() && slices.ContainsFunc(podspec.References(pod), func(read Key) bool { return slices.Contains(objects, read) }) {
			readers = append(readers, key)
		}
	}
	slices.SortFunc(readers, compareKeys)
	return readers
}

// Removed returns the pods that should be torn down.
func (c *Catalog) Removed() []podspec.Declaration { return slices.Collect(maps.Values(c.removed)) }

// Flush stores what sources and adoption have changed, which is in force even
// if this fails, so that a full disk does not freeze the files. It also drops
// the pods that were torn down. A later pod with one of their UIDs must not
// start before that succeeds, or a restarted agent would tear it down too.
func (c *Catalog) Flush(tornDown []types.UID) error {
	next := c.state
	if len(tornDown) > 0 {
		next.removed, next.changed = maps.Clone(c.removed), true
		for _, uid := range tornDown {
			delete(next.removed, uid)
		}
	}
	if err := c.commit(next, len(tornDown) > 0); err != nil {
		return err
	}
	c.forgotten = append(c.forgotten, tornDown...)
	return nil
}

func (c *Catalog) clone() state {
	return state{entries: maps.Clone(c.entries), removed: maps.Clone(c.removed), changed: c.changed}
}

// commit stores a removal even on a full disk, since that is how space is freed.
func (c *Catalog) commit(next state, removal bool) error {
	if next.changed {
		content := stored{
			Objects: slices.SortedFunc(maps.Values(next.entries), func(a, b entry) int { return compareKeys(a.key(), b.key()) }),
			Removed: slices.SortedFunc(maps.Values(next.removed), func(a, b podspec.Declaration) int { return cmp.Compare(a.UID, b.UID) }),
		}
		content.Config = map[string]manifests.Object{}
		for _, e := range content.Objects {
			if e.Pin != nil {
				for _, data := range e.Pin.config.All() {
					content.Config[data.Digest] = data.Object
				}
			}
		}
		if err := statefile.SaveReserving(c.path, storeVersion, content, removal); err != nil {
			// The file may have been renamed into place before the failure.
			c.changed = true
			return fmt.Errorf("cannot store the declared pods: %w", err)
		}
	}
	next.changed = false
	c.state = next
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
	for key, e := range c.entries {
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
