package report

import "podagent/internal/parse/document"

// Unknown is a field that was ignored with a warning, or may have been meant for another place.
type Unknown struct {
	document.Field
	// Parent names the map that has it, and Name what its warning is about.
	Parent, Name string
	// Meant is the field of that map whose name is nearest, if any is near.
	Meant string
	// Advice ends a message about it.
	Advice string
	// Swallowed is set for a valid entry of a map, such as a selector, that is named like a field beside the map.
	Swallowed bool
}

// NoteUnknown records a field that is ignored.
func (s *Scope) NoteUnknown(field Unknown) {
	s.unknown = append(s.unknown, field)
}

// Unknown returns the object's ignored fields.
func (s *Scope) Unknown() []Unknown {
	return s.unknown
}

// Absence is a part of an object that the input leaves out.
type Absence struct {
	// Name is its path, and Parent that of the map or list that would have it.
	Name, Parent string
	// Keys lead from Parent to the field that was asked for.
	Keys []string
	// Item is set if Parent is a list.
	Item bool
}

// Absent returns the largest part around a field that the input leaves out, if it does.
func (s *Scope) Absent(path *Path) (Absence, bool) {
	field := s.spelt(path)
	var top *Path
	for at := field; at != nil; at = at.parent {
		if node, _ := s.locate(at); node != nil && node.Kind != document.Null {
			break
		}
		top = at
	}
	if top == nil {
		return Absence{}, false
	}
	return Absence{
		Name: top.under(s.base).String(), Parent: top.parent.under(s.base).String(),
		Keys: field.Keys()[len(top.parent.Keys()):], Item: top.index >= 0,
	}, true
}
