package catalog

import (
	"slices"
	"time"

	"podagent/agent/source"
	"podagent/manifests"
)

// mention is the place of an object in a unit.
type mention struct {
	unit  *unit
	index int
}

func (m mention) object() manifests.Object { return m.unit.Result.Objects[m.index] }

// Observe takes in what a source now holds. It takes effect in Reconcile.
func (c *Catalog) Observe(kind source.Kind, snapshot source.Snapshot, now time.Time) {
	f := c.feed(kind)
	if edited, only := f.editsIn(snapshot); only {
		for _, i := range edited {
			f.units[i].Unit = snapshot.Units[i]
			c.editedUnits = append(c.editedUnits, f.units[i])
		}
		return
	}
	c.unsettle()
	f.units, f.byOrigin, f.mentions = nil, map[string]*unit{}, map[Key][]mention{}
	if snapshot.Err == nil {
		appeared := map[string]time.Time{}
		for _, read := range snapshot.Units {
			at, known := f.appeared[read.Origin]
			if !known && f.read {
				at = now
			}
			appeared[read.Origin] = at
			f.add(&unit{Unit: read, kind: kind})
		}
		f.appeared = appeared
	}
	f.read, f.err, f.gaps = true, snapshot.Err, snapshot.Gaps
}

func (f *feed) add(u *unit) {
	f.units = append(f.units, u)
	if f.byOrigin[u.Origin] == nil {
		f.byOrigin[u.Origin] = u
	}
	if u.valid() {
		for i, object := range u.Result.Objects {
			f.mentions[object.Key()] = append(f.mentions[object.Key()], mention{u, i})
		}
	}
}

// editsIn returns the units that differ in snapshot, if it differs in nothing but the content of objects.
func (f *feed) editsIn(snapshot source.Snapshot) (edited []int, only bool) {
	if !f.read || f.err != nil || snapshot.Err != nil || len(f.units) != len(snapshot.Units) || !slices.EqualFunc(f.gaps, snapshot.Gaps, sameGap) {
		return nil, false
	}
	for i, u := range f.units {
		switch read := &snapshot.Units[i]; {
		case u.Origin != read.Origin || u.Entry != read.Entry || !sameError(u.Err, read.Err):
			return nil, false
		case u.Result == read.Result && u.Peering == read.Peering:
		case u.valid() && len(read.Result.Errors) == 0 && slices.Equal(u.Result.Warnings, read.Result.Warnings) &&
			slices.EqualFunc(u.Result.Objects, read.Result.Objects, sameClaim):
			edited = append(edited, i)
		default:
			return nil, false
		}
	}
	return edited, true
}

// sameClaim reports whether two objects ask for the same name, UID and room.
func sameClaim(a, b manifests.Object) bool {
	return a.Key() == b.Key() && a.Value().GetUID() == b.Value().GetUID() && a.PodCount() == b.PodCount()
}

func sameGap(a, b source.Gap) bool {
	return a.Prefix == b.Prefix && a.While == b.While && sameError(a.Err, b.Err)
}

func sameError(a, b error) bool {
	return (a == nil) == (b == nil) && (a == nil || a.Error() == b.Error())
}
