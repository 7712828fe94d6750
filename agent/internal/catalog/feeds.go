package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"podagent/agent/source"
	"podagent/internal/backoff"
	"podagent/manifests"
)

// removalDelay lets a removal be undone, as by an editor that deletes a file
// to save it.
const removalDelay = 2 * time.Second

// feed is the latest word of a directory, a URL or etcd.
type feed struct {
	kind     source.Kind
	location string
	read     bool
	err      error
	units    []*unit
	gaps     []source.Gap
	// appeared has when each origin was first listed; zero if it was there from the start.
	// It is kept while the source cannot be read, so that its files are not new afterwards.
	appeared map[string]time.Time
}

// unit is one file or URL, with what the catalog made of it.
type unit struct {
	source.Unit
	kind source.Kind
	// refusal is set when it is valid but would exceed the limit on pods.
	refusal string
	// conflicts lists its objects that cannot take force.
	conflicts []manifests.Problem
	// awaited is set while it is about to take an object over.
	awaited bool
}

func (u *unit) valid() bool { return u.Err == nil && len(u.Result.Errors) == 0 }

func (u *unit) usable() bool { return u.valid() && u.refusal == "" }

func (u *unit) find(key Key) (manifests.Object, bool) {
	i := slices.IndexFunc(u.Result.Objects, func(object manifests.Object) bool { return object.Key() == key })
	if i < 0 {
		return manifests.Object{}, false
	}
	return u.Result.Objects[i], true
}

func (u *unit) holds(e entry) bool { return e.Source == u.kind && e.Origin == u.Origin }

func (c *Catalog) feed(kind source.Kind) *feed {
	for _, f := range c.feeds {
		if f.kind == kind {
			return f
		}
	}
	return nil
}

// Observe takes in what a source now holds. It takes effect in Reconcile.
func (c *Catalog) Observe(kind source.Kind, snapshot source.Snapshot, now time.Time) {
	f := c.feed(kind)
	var units []*unit
	if snapshot.Err == nil {
		appeared := map[string]time.Time{}
		for _, read := range snapshot.Units {
			at, known := f.appeared[read.Origin]
			if !known && f.read {
				at = now
			}
			appeared[read.Origin] = at
			units = append(units, &unit{Unit: read, kind: kind})
		}
		f.appeared = appeared
	}
	f.read, f.err, f.units, f.gaps = true, snapshot.Err, units, snapshot.Gaps
}

// Read reports whether every source has been heard from.
func (c *Catalog) Read() bool {
	return !slices.ContainsFunc(c.feeds, func(f *feed) bool { return !f.read })
}

// Reconcile brings the declared objects in line with the sources. It returns when
// a delayed removal is due; zero if there is none.
func (c *Catalog) Reconcile(now time.Time) time.Time {
	units := c.units()
	for _, u := range units {
		u.refusal, u.conflicts, u.awaited = "", nil, false
	}
	c.refuseExcess(units)

	var due time.Time
	released := map[Key]time.Time{}
	for key, e := range c.entries {
		if !c.released(e) {
			continue
		}
		since, waiting := c.releasedAt[key]
		if !waiting {
			since = now
		}
		if at := since.Add(removalDelay); now.Before(at) {
			released[key], due = since, backoff.Earliest(due, at)
		} else if renamed := c.brokenRename(e, since); renamed != nil && c.heir(key) == nil {
			e.Origin = renamed.Origin
			c.entries[key], c.changed = e, true
		} else {
			c.drop(&c.state, key)
		}
	}
	c.releasedAt = released

	for _, u := range units {
		if u.usable() {
			for _, object := range u.Result.Objects {
				c.claim(u, object)
			}
		}
	}
	return due
}

func (c *Catalog) units() []*unit {
	var all []*unit
	for _, f := range c.feeds {
		all = append(all, f.units...)
	}
	return all
}

// refuseExcess refuses, whole, each unit whose further pods do not fit.
func (c *Catalog) refuseExcess(units []*unit) {
	count, weights := 0, map[Key]int{}
	for key, e := range c.entries {
		if !c.released(e) || c.heir(key) != nil {
			count, weights[key] = count+e.weight(), e.weight()
		}
	}
	for _, u := range units {
		if !u.valid() {
			continue
		}
		more, edited := 0, map[Key]int{}
		for _, object := range u.Result.Objects {
			if holder, held := c.entries[object.Key()]; !held || u.holds(holder) || c.unheld(holder) || c.released(holder) {
				more, edited[object.Key()] = more+object.PodCount()-weights[object.Key()], object.PodCount()
			}
		}
		if more > 0 {
			u.refusal = c.tooMany(count + more)
		}
		if u.refusal == "" {
			count += more
			maps.Copy(weights, edited)
		}
	}
}

// released reports whether an object's holder is known to have let it go. What is
// unread, unreadable or invalid tells nothing.
func (c *Catalog) released(e entry) bool {
	f := c.feed(e.Source)
	if f == nil || !f.read || f.err != nil || c.steered(e) || f.foreign(e.Origin) {
		return false
	}
	if e.Origin == "" {
		// It may have come from any of the files.
		mayHold := func(u *unit) bool { return !u.usable() && (u.Entry.Name == "" || u.Entry.Name == e.Name) }
		return !slices.ContainsFunc(f.units, mayHold) && len(f.gaps) == 0 && !c.awaitsItsTurn(e)
	}
	i := slices.IndexFunc(f.units, func(u *unit) bool { return u.Origin == e.Origin })
	if i < 0 {
		return c.gap(f, e.Origin) == nil
	}
	if !f.units[i].usable() {
		return false
	}
	_, declared := f.units[i].find(cmp.Or(e.Owner, e.key()))
	return !declared
}

// brokenRename returns a file that appeared as e's file vanished, is
// unusable, and has its name in it or no text to tell by. It may be the same file under a new name, and cannot say so.
func (c *Catalog) brokenRename(e entry, vanished time.Time) *unit {
	f := c.feed(e.Source)
	// An origin in etcd is named after its object, so a new one is another object's.
	if f.kind == source.KindEtcd || slices.ContainsFunc(f.units, func(u *unit) bool { return u.holds(e) }) {
		return nil
	}
	for _, u := range f.units {
		if !u.usable() && f.appeared[u.Origin].After(vanished.Add(-removalDelay)) && (u.Err != nil || (!u.valid() && u.Result.MayDeclare(e.Name))) {
			return u
		}
	}
	return nil
}

// drop removes an object, unless a file or URL declares it too: that one then
// takes it over as it runs, and is returned.
func (c *Catalog) drop(s *state, key Key) *unit {
	if u := c.heir(key); u != nil {
		object, _ := u.find(key)
		if _, taken := s.uidHolder(object); !taken {
			s.putFrom(u, object)
			return u
		}
	}
	s.remove(key)
	return nil
}

// heir returns the first file or URL that declares key, or nil.
func (c *Catalog) heir(key Key) *unit {
	for _, u := range c.units() {
		if u.usable() {
			if _, declared := u.find(key); declared {
				return u
			}
		}
	}
	return nil
}

// unheld reports whether an object's holder can no longer speak for it.
func (c *Catalog) unheld(e entry) bool {
	f := c.feed(e.Source)
	return !c.steered(e) && (e.Origin == "" || (e.Source != source.KindAPI && (f == nil || f.foreign(e.Origin))))
}

func (c *Catalog) claim(u *unit, object manifests.Object) {
	key := object.Key()
	holder, held := c.entries[key]
	var refusal string
	if held && (c.steered(holder) || (!u.holds(holder) && !c.unheld(holder))) {
		refusal = fmt.Sprintf("%s is already declared by %s, which keeps it: rename or remove one of them", describe(key), holder.holderName())
	} else if holder, refusal = c.objection(object); refusal == "" {
		c.putFrom(u, object)
		delete(c.releasedAt, key)
		return
	}
	if _, leaving := c.releasedAt[holder.key()]; leaving {
		u.awaited = true
	} else {
		u.conflicts = append(u.conflicts, manifests.Problem{Origin: u.Origin, Line: object.Line, Message: refusal})
	}
}
