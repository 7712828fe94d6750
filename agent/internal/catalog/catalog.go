// Package catalog decides which pods are declared. It joins what the sources
// and posts say, keeps the last good version of each pod on the disk, and is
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

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/podspec"
	"podagent/agent/source"
	"podagent/internal/statefile"
	"podagent/manifests"
)

const (
	storeName    = "catalog.json"
	storeVersion = 1
)

// Key is a pod's namespace and name.
type Key = types.NamespacedName

func keyOf(pod *corev1.Pod) Key { return Key{Namespace: pod.Namespace, Name: pod.Name} }

// KeyOf returns the key of an identity.
func KeyOf(pod container.PodIdentity) Key { return Key{Namespace: pod.Namespace, Name: pod.Name} }

// entry is a declared pod and who holds it.
type entry struct {
	podspec.Declaration
	// Warnings is kept for posts only: files are read again.
	Warnings []manifests.Problem `json:"warnings,omitempty"`
}

func (e entry) kind() source.Kind { return source.Kind(e.Source) }

// stored is the format on the disk. One file holds it all, so that a post
// applies whole or not at all.
type stored struct {
	Pods []entry `json:"pods"`
	// Removed holds the pods whose removal was decided and is not finished.
	Removed []podspec.Declaration `json:"removed"`
}

// state is what is declared. A write works on a copy until that is on the disk.
type state struct {
	pods    map[Key]entry
	removed map[types.UID]podspec.Declaration
	// changed is set while it differs from the disk.
	changed bool
}

// Catalog is not safe for concurrent use.
type Catalog struct {
	state
	path    string
	maxPods int
	feeds   []*feed
	// releasedAt is when a holder was first seen without its pod.
	releasedAt map[Key]time.Time
	// listed is set by the first listing; forgotten holds the pods dropped since the last.
	listed    bool
	forgotten []types.UID
}

// Open loads the catalog under root. A damaged store is set aside and returned
// as a problem beside an empty catalog; the pods are then adopted again.
func Open(root string, maxPods int, sources []source.Source) (catalog *Catalog, problem, err error) {
	c := &Catalog{
		state:      state{pods: map[Key]entry{}, removed: map[types.UID]podspec.Declaration{}},
		path:       filepath.Join(root, storeName),
		maxPods:    maxPods,
		releasedAt: map[Key]time.Time{},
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
	for _, e := range loaded.Pods {
		c.pods[KeyOf(e.PodIdentity)] = e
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
	declared := make([]podspec.Declaration, 0, len(c.pods))
	for _, e := range c.pods {
		f := c.feed(e.kind())
		e.Unconfirmed, e.Stale = f != nil && !f.read, stale[place{e.kind(), e.Origin}]
		declared = append(declared, e.Declaration)
	}
	return declared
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
	if err := c.commit(next); err != nil {
		return err
	}
	c.forgotten = append(c.forgotten, tornDown...)
	return nil
}

func (c *Catalog) clone() state {
	return state{pods: maps.Clone(c.pods), removed: maps.Clone(c.removed), changed: c.changed}
}

func (c *Catalog) commit(next state) error {
	if next.changed {
		content := stored{
			Pods:    slices.SortedFunc(maps.Values(next.pods), func(a, b entry) int { return cmp.Compare(a.UID, b.UID) }),
			Removed: slices.SortedFunc(maps.Values(next.removed), func(a, b podspec.Declaration) int { return cmp.Compare(a.UID, b.UID) }),
		}
		if err := statefile.Save(c.path, storeVersion, content); err != nil {
			// The file may have been renamed into place before the failure.
			c.changed = true
			return fmt.Errorf("cannot store the declared pods: %w", err)
		}
	}
	next.changed = false
	c.state = next
	return nil
}

// effect is what declaring a pod did.
type effect int

const (
	unchanged effect = iota
	created
	updated
)

// put makes an origin the holder of pod. An edit keeps the UID, unless the
// manifest names another, which makes it a new pod.
func (s *state) put(kind source.Kind, origin string, pod *corev1.Pod, warnings []manifests.Problem) effect {
	key := keyOf(pod)
	old, exists := s.pods[key]
	e, result := old, unchanged
	if exists && pod.UID != "" && pod.UID != old.UID {
		s.remove(key)
		exists = false
	}
	if !exists {
		e, result = entry{}, created
		e.Namespace, e.Name, e.Created = key.Namespace, key.Name, time.Now().UTC().Truncate(time.Second)
		e.UID = cmp.Or(pod.UID, types.UID(uuid.NewString()))
		e.Pod = pod
	} else if e.Pod != pod && !equality.Semantic.DeepEqual(e.Pod, pod) {
		e.Pod, result = pod, updated
	}
	e.Source, e.Origin, e.Warnings = string(kind), origin, warnings
	if e.Declaration != old.Declaration || !slices.Equal(e.Warnings, old.Warnings) {
		s.pods[key], s.changed = e, true
	}
	return result
}

func (s *state) remove(key Key) {
	s.bury(s.pods[key].Declaration)
	delete(s.pods, key)
}

func (s *state) bury(gone podspec.Declaration) {
	gone.Pod = nil
	s.removed[gone.UID], s.changed = gone, true
}

// uidHolder returns the other pod that has the UID which pod asks for.
func (s *state) uidHolder(pod *corev1.Pod) (entry, bool) {
	if pod.UID == "" {
		return entry{}, false
	}
	for key, e := range s.pods {
		if e.UID == pod.UID && key != keyOf(pod) {
			return e, true
		}
	}
	return entry{}, false
}

func (c *Catalog) tooMany(count int) string {
	if c.maxPods <= 0 || count <= c.maxPods {
		return ""
	}
	return fmt.Sprintf("this would make %d pods, and the limit is %d: remove some, or raise -max_pods", count, c.maxPods)
}

// holderName words who holds a pod.
func holderName(e entry) string {
	switch {
	case e.kind() == source.KindAPI:
		return "a post"
	case e.Origin == "":
		return "the " + e.Source + " source"
	}
	return e.Origin
}
