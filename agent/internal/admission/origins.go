package admission

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"podagent/agent/source"
)

// storable returns units with origins that JSON keeps as they are, though a file's name may be any bytes.
func (a *Admission) storable(f *feed, units []source.Unit) []source.Unit {
	if !slices.ContainsFunc(units, func(u source.Unit) bool { return !utf8.ValidString(u.Origin) }) {
		return units
	}
	units = slices.Clone(units)
	// An earlier agent stored such an origin with U+FFFD for each byte that is not UTF-8.
	mangled := map[string]string{}
	for i, u := range units {
		if units[i].Origin = escaped(u.Origin); units[i].Origin != u.Origin {
			mangled[string([]rune(u.Origin))] = units[i].Origin
		}
	}
	for _, u := range units {
		delete(mangled, u.Origin)
	}
	tx := a.store.Begin()
	for was, origin := range mangled {
		for _, e := range tx.ObjectsOf(f.holder(was)) {
			e.Origin = origin
			tx.Put(e)
		}
	}
	a.store.Apply(tx)
	return units
}

// escaped writes each byte that is not UTF-8 as in \xff.
func escaped(origin string) string {
	var text strings.Builder
	for origin != "" {
		r, size := utf8.DecodeRuneInString(origin)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&text, `\x%02x`, origin[0])
		} else {
			text.WriteRune(r)
		}
		origin = origin[size:]
	}
	return text.String()
}
