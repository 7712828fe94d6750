package catalog

import (
	"fmt"
	"slices"
	"time"

	"podagent/agent/internal/backoff"
	"podagent/agent/source"
	"podagent/manifests"
)

// removalDelay lets a removal be undone, as by an editor that deletes a file
// to save it.
const removalDelay = 2 * time.Second

// feed is the latest word of a directory or URL.
type feed struct {
	kind     source.Kind
	location string
	read     bool
	err      error
	units    []*unit
}

// unit is one file or URL, with what the catalog made of it.
type unit struct {
	source.Unit
	kind source.Kind
	// appeared is when it was first listed; zero if it was there from the start.
	appeared time.Time
	// refusal is set when it is valid but would exceed the limit on pods.
	refusal string
	// conflicts lists its pods that others hold.
	conflicts []manifests.Problem
	// awaited is set while it is about to take a pod over.
	awaited bool
}

func (u *unit) valid() bool { return u.Err == nil && len(u.Result.Errors) == 0 }

func (u *unit) usable() bool { return u.valid() && u.refusal == "" }

func (u *unit) find(key Key) (manifests.Pod, bool) {
	i := slices.IndexFunc(u.Result.Pods, func(pod manifests.Pod) bool { return keyOf(pod.Object) == key })
	if i < 0 {
		return manifests.Pod{}, false
	}
	return u.Result.Pods[i], true
}

func (u *unit) holds(e entry) bool { return e.kind() == u.kind && e.Origin == u.Origin }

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
	appeared := map[string]time.Time{}
	for _, u := range f.units {
		appeared[u.Origin] = u.appeared
	}
	var units []*unit
	if snapshot.Err == nil {
		for _, read := range snapshot.Units {
			at, known := appeared[read.Origin]
			if !known && f.read {
				at = now
			}
			units = append(units, &unit{Unit: read, kind: kind, appeared: at})
		}
	}
	f.read, f.err, f.units = true, snapshot.Err, units
}

// Read reports whether every source has been heard from.
func (c *Catalog) Read() bool {
	return !slices.ContainsFunc(c.feeds, func(f *feed) bool { return !f.read })
}

// Reconcile brings the declared pods in line with the sources. It returns when
// a delayed removal is due; zero if there is none.
func (c *Catalog) Reconcile(now time.Time) time.Time {
	units := c.units()
	for _, u := range units {
		u.refusal, u.conflicts, u.awaited = "", nil, false
	}
	c.refuseExcess(units)

	var due time.Time
	released := map[Key]time.Time{}
	for key, e := range c.pods {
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
			c.pods[key], c.changed = e, true
		} else {
			c.drop(&c.state, key)
		}
	}
	c.releasedAt = released

	for _, u := range units {
		if u.usable() {
			for _, pod := range u.Result.Pods {
				c.claim(u, pod)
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

// refuseExcess refuses, whole, each unit whose new pods do not fit.
func (c *Catalog) refuseExcess(units []*unit) {
	count := 0
	for key, e := range c.pods {
		if !c.released(e) || c.heir(key) != nil {
			count++
		}
	}
	added := map[Key]bool{}
	for _, u := range units {
		if !u.valid() {
			continue
		}
		var fresh []Key
		for _, pod := range u.Result.Pods {
			if _, held := c.pods[keyOf(pod.Object)]; !held && !added[keyOf(pod.Object)] {
				fresh = append(fresh, keyOf(pod.Object))
			}
		}
		if len(fresh) > 0 {
			u.refusal = c.tooMany(count + len(added) + len(fresh))
		}
		if u.refusal == "" {
			for _, key := range fresh {
				added[key] = true
			}
		}
	}
}

// released reports whether a pod's holder is known to have let it go. What is
// unread, unreadable or invalid tells nothing.
func (c *Catalog) released(e entry) bool {
	f := c.feed(e.kind())
	if f == nil || !f.read || f.err != nil {
		return false
	}
	if e.Origin == "" {
		// It may have come from any of the files.
		return !slices.ContainsFunc(f.units, func(u *unit) bool { return !u.usable() })
	}
	i := slices.IndexFunc(f.units, func(u *unit) bool { return u.Origin == e.Origin })
	if i < 0 {
		return true
	}
	if !f.units[i].usable() {
		return false
	}
	_, declared := f.units[i].find(KeyOf(e.PodIdentity))
	return !declared
}

// brokenRename returns a file that appeared as e's file vanished, and is
// unusable. It may be the same file under a new name, and cannot say so.
func (c *Catalog) brokenRename(e entry, vanished time.Time) *unit {
	units := c.feed(e.kind()).units
	if slices.ContainsFunc(units, func(u *unit) bool { return u.holds(e) }) {
		return nil
	}
	for _, u := range units {
		if !u.usable() && u.appeared.After(vanished.Add(-removalDelay)) {
			return u
		}
	}
	return nil
}

// drop removes a pod, unless a file or URL declares it too: that one then
// takes it over as it runs, and is returned.
func (c *Catalog) drop(s *state, key Key) *unit {
	if u := c.heir(key); u != nil {
		pod, _ := u.find(key)
		if _, taken := s.uidHolder(pod.Object); !taken {
			s.put(u.kind, u.Origin, pod.Object, nil)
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

// unheld reports whether a pod's holder can no longer speak for it.
func (c *Catalog) unheld(e entry) bool {
	return e.Origin == "" || (e.kind() != source.KindAPI && c.feed(e.kind()) == nil)
}

func (c *Catalog) claim(u *unit, pod manifests.Pod) {
	key := keyOf(pod.Object)
	holder, held := c.pods[key]
	message := fmt.Sprintf("pod %s is already declared by %s, which keeps it: rename or remove one of them", key, holderName(holder))
	if !held || u.holds(holder) || c.unheld(holder) {
		if holder, held = c.uidHolder(pod.Object); !held {
			c.put(u.kind, u.Origin, pod.Object, nil)
			delete(c.releasedAt, key)
			return
		}
		message = uidClash(pod, holder)
	}
	if _, leaving := c.releasedAt[KeyOf(holder.PodIdentity)]; leaving {
		u.awaited = true
	} else {
		u.conflicts = append(u.conflicts, manifests.Problem{Origin: u.Origin, Line: pod.Line, Message: message})
	}
}

func uidClash(pod manifests.Pod, holder entry) string {
	return fmt.Sprintf("pod %s asks for the UID of pod %s: leave the UID out, or change it", keyOf(pod.Object), KeyOf(holder.PodIdentity))
}
