package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/podspec"
	"podagent/internal/statefile"
	"podagent/manifests"
)

const (
	storeName    = "catalog.json"
	storeVersion = 1
)

// stored is the format on the disk, both of the whole catalog and of each change
// that follows it. A commit is one of either, so a post applies whole or not at all.
type stored struct {
	Objects []entry `json:"objects"`
	// Config holds, by digest, the config that pods are pinned to.
	Config map[string]manifests.Object `json:"config,omitempty"`
	// Removed holds the pods whose removal was decided and is not finished.
	Removed []podspec.Declaration `json:"removed"`

	// Dropped and Forgotten are what a change takes out of Objects and Removed.
	Dropped   []Key       `json:"dropped,omitempty"`
	Forgotten []types.UID `json:"forgotten,omitempty"`
}

// store keeps a state on the disk.
type store struct {
	journal *statefile.Journal[stored]
	// config and removed are what the file has of each.
	config  map[string]bool
	removed map[types.UID]podspec.Declaration
}

// openStore returns an empty state with an error, which is that of statefile.Load.
func openStore(path string) (*store, state, error) {
	journal, parts, err := statefile.OpenJournal[stored](path, storeVersion)
	s, entries, config := newState(), map[Key]entry{}, map[string]*podspec.Data{}
	for _, part := range parts {
		for digest, object := range part.Config {
			config[digest] = podspec.NewData(object)
		}
		for _, e := range part.Objects {
			entries[e.key()] = e
		}
		for _, key := range part.Dropped {
			delete(entries, key)
		}
		for _, gone := range part.Removed {
			s.removed[gone.UID] = gone
		}
		for _, uid := range part.Forgotten {
			delete(s.removed, uid)
		}
	}
	for _, e := range entries {
		if e.Pin != nil {
			e.Pin.resolve(config)
		}
		if e.UID == "" {
			e.identify(path)
		}
		e.setObject(e.Object)
		s.set(e)
	}
	s.markSaved()
	s.unsettle()
	return &store{journal: journal}, s, err
}

func (p *pin) resolve(config map[string]*podspec.Data) {
	var pinned []*podspec.Data
	for _, digest := range p.Digests {
		if config[digest] != nil {
			pinned = append(pinned, config[digest])
		}
	}
	p.config = podspec.SnapshotOf(pinned)
	p.Digests = p.config.Digests()
}

// markSaved makes a new map, since one that was large stays slow to go over.
func (s *state) markSaved() { s.changed, s.secretDropped, s.unsaved = false, false, map[Key]bool{} }

// save stores a removal even on a full disk, since that is how space is freed.
func (d *store) save(s *state, removal bool) error {
	// Appending would leave behind what a user expects to be gone: a Secret, a
	// removed pod's variables, or the last of everything.
	content := d.changeTo(s)
	scrub := s.secretDropped || len(content.Forgotten) > 0 || s.empty()
	if scrub || !d.journal.Append(content) {
		content, d.config = whole(s), map[string]bool{}
		if err := d.journal.Rewrite(content, removal); err != nil {
			return fmt.Errorf("cannot store the declared pods: %w", err)
		}
	}
	for digest := range content.Config {
		d.config[digest] = true
	}
	d.removed = maps.Clone(s.removed)
	return nil
}

func (s *state) empty() bool {
	if s.weight > 0 || len(s.removed) > 0 {
		return false
	}
	for range s.all() {
		return false
	}
	return true
}

func (d *store) changeTo(s *state) (change stored) {
	for _, key := range slices.SortedFunc(maps.Keys(s.unsaved), compareKeys) {
		if e, declared := s.lookup(key); declared {
			change.add(e)
		} else {
			change.Dropped = append(change.Dropped, key)
		}
	}
	maps.DeleteFunc(change.Config, func(digest string, _ manifests.Object) bool { return d.config[digest] })
	for uid, gone := range s.removed {
		if d.removed[uid] != gone {
			change.Removed = append(change.Removed, gone)
		}
	}
	for uid := range d.removed {
		if _, leaving := s.removed[uid]; !leaving {
			change.Forgotten = append(change.Forgotten, uid)
		}
	}
	return change
}

func whole(s *state) (content stored) {
	for _, key := range s.sortedKeys() {
		content.add(s.get(key))
	}
	content.Removed = slices.SortedFunc(maps.Values(s.removed), func(a, b podspec.Declaration) int { return cmp.Compare(a.UID, b.UID) })
	return content
}

func (s *state) sortedKeys() (keys []Key) {
	for key := range s.all() {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, compareKeys)
	return keys
}

func (c *stored) add(e entry) {
	if c.Objects = append(c.Objects, e); e.Pin == nil {
		return
	}
	if c.Config == nil {
		c.Config = map[string]manifests.Object{}
	}
	for _, data := range e.Pin.config.All() {
		c.Config[data.Digest] = data.Object
	}
}
