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
	// byOrigin and mentions index the units.
	byOrigin map[string]*unit
	mentions map[Key][]mention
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

func (u *unit) holds(e entry) bool { return e.Source == u.kind && e.Origin == u.Origin }

func (c *Catalog) feed(kind source.Kind) *feed {
	for _, f := range c.feeds {
		if f.kind == kind {
			return f
		}
	}
	return nil
}

// Read reports whether every source has been heard from.
func (c *Catalog) Read() bool {
	return !slices.ContainsFunc(c.feeds, func(f *feed) bool { return !f.read })
}

// Reconcile brings the declared objects in line with the sources. It returns when
// a delayed removal is due; zero if there is none.
func (c *Catalog) Reconcile(now time.Time) time.Time {
	// While all is settled each object of a usable unit is held by that unit, and
	// fits. An edit that asks for nothing else can therefore be claimed on its own.
	for _, u := range c.editedUnits {
		if !c.unsettled {
			c.claimAll(u)
		}
	}
	if c.editedUnits = nil; !c.unsettled {
		return time.Time{}
	}
	return c.reconcileAll(now)
}

// reconcileAll leaves the catalog settled if it moves nothing, refuses nothing and waits for nothing.
func (c *Catalog) reconcileAll(now time.Time) time.Time {
	c.unsettled, c.untold = false, true
	units := c.units()
	for _, u := range units {
		u.refusal, u.conflicts, u.awaited = "", nil, false
	}
	c.refuseExcess(units)

	var due time.Time
	released := map[Key]time.Time{}
	for key, e := range c.all() {
		if !c.released(e) {
			continue
		}
		since, waiting := c.releasedAt[key]
		if !waiting {
			since = now
		}
		if at := since.Add(removalDelay); now.Before(at) {
			released[key], due = since, backoff.Earliest(due, at)
		} else if renamed := c.brokenRename(e, since); renamed != nil && c.heir(key).unit == nil {
			e.Origin = renamed.Origin
			c.set(e)
		} else {
			c.drop(&c.state, key)
		}
	}
	if c.releasedAt = released; len(released) > 0 {
		c.unsettle()
	}

	for _, u := range units {
		c.claimAll(u)
	}
	return due
}

func (c *Catalog) claimAll(u *unit) {
	if u.usable() {
		for _, object := range u.Result.Objects {
			c.claim(u, object)
		}
	}
	if u.refusal != "" || u.awaited || len(u.conflicts) > 0 {
		c.unsettle()
	}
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
	if c.maxPods <= 0 {
		return
	}
	count, weights := 0, map[Key]int{}
	for key, e := range c.all() {
		if !c.released(e) || c.heir(key).unit != nil {
			count, weights[key] = count+e.weight(), e.weight()
		}
	}
	for _, u := range units {
		if !u.valid() {
			continue
		}
		more, edited := 0, map[Key]int{}
		for _, object := range u.Result.Objects {
			if holder, held := c.lookup(object.Key()); !held || u.holds(holder) || c.unheld(holder) || c.released(holder) {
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
	u := f.byOrigin[e.Origin]
	if u == nil {
		return c.gap(f, e.Origin) == nil
	}
	return u.usable() && !slices.ContainsFunc(f.mentions[cmp.Or(e.Owner, e.key())], func(m mention) bool { return m.unit == u })
}

// brokenRename returns a file that appeared as e's file vanished, is
// unusable, and has its name in it or no text to tell by. It may be the same file under a new name, and cannot say so.
func (c *Catalog) brokenRename(e entry, vanished time.Time) *unit {
	f := c.feed(e.Source)
	// An origin in etcd is named after its object, so a new one is another object's.
	if f.kind == source.KindEtcd || f.byOrigin[e.Origin] != nil {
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
	if heir := c.heir(key); heir.unit != nil {
		if _, taken := s.uidHolder(heir.object()); !taken {
			s.putFrom(heir.unit, heir.object())
			return heir.unit
		}
	}
	s.remove(key)
	return nil
}

// heir returns where the first usable file or URL declares key; zero if none does.
func (c *Catalog) heir(key Key) mention {
	for _, f := range c.feeds {
		for _, m := range f.mentions[key] {
			if m.unit.usable() {
				return m
			}
		}
	}
	return mention{}
}

// unheld reports whether an object's holder can no longer speak for it.
func (c *Catalog) unheld(e entry) bool {
	f := c.feed(e.Source)
	return !c.steered(e) && (e.Origin == "" || (e.Source != source.KindAPI && (f == nil || f.foreign(e.Origin))))
}

func (c *Catalog) claim(u *unit, object manifests.Object) {
	key := object.Key()
	holder, held := c.lookup(key)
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
