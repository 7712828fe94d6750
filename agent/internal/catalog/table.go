package catalog

import (
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/podspec"
	"podagent/manifests"
)

// state is what is declared. Its entries change only through set, note and unset,
// which record what the disk, the sources and the workers have yet to catch up with.
type state struct {
	// under is set for a draft, which holds only what differs from that, and nil for an entry that it drops.
	under   *state
	entries map[Key]*entry
	removed map[types.UID]podspec.Declaration

	// weight sums that of the entries.
	weight int
	// podByUID and managed are indexes. The latter has what Steer and Services look at.
	podByUID map[types.UID]Key
	managed  map[Key]bool

	// changed is set while it differs from the disk, and unsaved has the entries that do.
	changed bool
	unsaved map[Key]bool
	// secretDropped is set while the disk has a Secret that is no longer needed.
	secretDropped bool

	// edited has the pods that the workers must be told of. After a change that may reach
	// further, unsettled asks Reconcile, and untold asks News, to go over everything.
	edited            map[Key]bool
	unsettled, untold bool
}

func newState() state {
	return state{
		entries: map[Key]*entry{}, removed: map[types.UID]podspec.Declaration{},
		podByUID: map[types.UID]Key{}, managed: map[Key]bool{}, unsaved: map[Key]bool{}, edited: map[Key]bool{},
	}
}

// draft returns a state that can be changed without effect on s, which must stay as it is meanwhile.
func (s *state) draft() *state {
	draft := newState()
	draft.under, draft.weight, draft.changed, draft.secretDropped = s, s.weight, s.changed, s.secretDropped
	maps.Copy(draft.removed, s.removed)
	maps.Copy(draft.unsaved, s.unsaved)
	return &draft
}

// absorb puts a draft in force.
func (s *state) absorb(draft *state) {
	for key, e := range draft.entries {
		s.replace(key, e)
	}
	if !maps.Equal(s.removed, draft.removed) {
		s.removed, s.untold = draft.removed, true
	}
}

func (s *state) at(key Key) *entry {
	if e, own := s.entries[key]; own || s.under == nil {
		return e
	}
	return s.under.entries[key]
}

func (s *state) lookup(key Key) (e entry, declared bool) {
	if found := s.at(key); found != nil {
		return *found, true
	}
	return entry{}, false
}

// get returns the zero entry for what is not declared.
func (s *state) get(key Key) entry {
	e, _ := s.lookup(key)
	return e
}

func (s *state) all() iter.Seq2[Key, entry] {
	return func(yield func(Key, entry) bool) {
		if s.under != nil {
			for key, e := range s.under.entries {
				if _, own := s.entries[key]; !own && !yield(key, *e) {
					return
				}
			}
		}
		for key, e := range s.entries {
			if e != nil && !yield(key, *e) {
				return
			}
		}
	}
}

// ownedBy returns the pods that name owner as theirs.
func (s *state) ownedBy(owner Key) (pods []Key) {
	for layer := s; layer != nil; layer = layer.under {
		for key := range layer.managed {
			if e := s.at(key); e != nil && e.Owner == owner && !slices.Contains(pods, key) {
				pods = append(pods, key)
			}
		}
	}
	return pods
}

func (s *state) podWith(uid types.UID) (entry, bool) {
	for layer := s; layer != nil; layer = layer.under {
		if e := s.at(layer.podByUID[uid]); e != nil && e.UID == uid {
			return *e, true
		}
	}
	return entry{}, false
}

func (s *state) set(e entry) { s.replace(e.key(), &e) }

func (s *state) unset(key Key) { s.replace(key, nil) }

// note is set for a change to nothing that is stored or declared.
func (s *state) note(e entry) { s.entries[e.key()] = &e }

func (s *state) replace(key Key, e *entry) {
	old := s.at(key)
	if s.entries[key] = e; e == nil && s.under == nil {
		delete(s.entries, key)
	}
	delete(s.managed, key)
	if old != nil {
		s.weight -= old.weight()
		if s.podByUID[old.UID] == key {
			delete(s.podByUID, old.UID)
		}
		s.secretDropped = s.secretDropped || s.dropsSecret(old, e)
	}
	if e != nil {
		s.weight += e.weight()
		if e.Kind == manifests.KindPod {
			s.podByUID[e.UID], s.edited[key] = key, true
		}
		if e.owned() || e.controlled() || e.Pin != nil || e.Kind == manifests.KindService {
			s.managed[key] = true
		}
	}
	s.changed, s.unsaved[key] = true, true
	if !concernsOnlyItself(old, e) {
		s.unsettle()
	}
}

func (s *state) unsettle() { s.unsettled, s.untold = true, true }

// concernsOnlyItself reports whether a change leaves alone all that decides who holds
// what, every report, and the declaration of every other pod.
func concernsOnlyItself(old, e *entry) bool {
	return old != nil && e != nil && (e.Kind == manifests.KindPod || old.Object == e.Object) &&
		old.Source == e.Source && old.Origin == e.Origin && old.Owner == e.Owner && old.UID == e.UID && slices.Equal(old.Warnings, e.Warnings)
}

// dropsSecret reports whether old is a Secret, or has a copy of one that neither e nor its declaration keeps.
func (s *state) dropsSecret(old, e *entry) bool {
	return old.Secret != nil || slices.ContainsFunc(old.copies(), func(data *podspec.Data) bool {
		same := func(other *podspec.Data) bool { return other != nil && other.Digest == data.Digest }
		return data.Secret != nil && !same(s.findData(data.Key())) && (e == nil || !slices.ContainsFunc(e.copies(), same))
	})
}

// copies returns the config that is stored for e's sake.
func (e *entry) copies() []*podspec.Data {
	if e.Pin == nil {
		return e.State.Config().All()
	}
	return slices.Concat(e.State.Config().All(), e.Pin.config.All())
}
