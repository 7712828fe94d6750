package report

import (
	"fmt"

	"podagent/internal/parse/document"
)

// Scope reports on one object of the input. A field gets one error at most,
// and none once a field that contains it has one.
type Scope struct {
	log  *Log
	root *document.Node
	// base is where the object stands in its document.
	base *Path
	// part is where this scope's paths start within the object.
	part *Path
	*notes
}

// notes are shared by the scopes of one object and its parts.
type notes struct {
	failed    map[string]bool
	spellings map[string]*Path
	unknown   []Unknown
}

// Scope starts on a document.
func (l *Log) Scope(root *document.Node) *Scope {
	return &Scope{log: l, root: root, notes: &notes{}}
}

// Within starts on the object root, found at path in this one.
func (s *Scope) Within(path *Path, root *document.Node) *Scope {
	return &Scope{log: s.log, root: root, base: path.under(s.base), notes: &notes{}}
}

// Part returns a scope on the same object whose paths start at path, so that
// the checks of a pod also serve for a template.
func (s *Scope) Part(path *Path) *Scope {
	part := *s
	part.part = path.under(s.part)
	return &part
}

// Whole undoes Part.
func (s *Scope) Whole() *Scope {
	whole := *s
	whole.part = nil
	return &whole
}

// Root returns the object.
func (s *Scope) Root() *document.Node {
	return s.root
}

// Stopped reports whether further work on the input would be wasted.
func (s *Scope) Stopped() bool {
	return s.log.stopped
}

// Spell records that the input has at spelt what a v1 object has at path.
func (s *Scope) Spell(path, spelt *Path) {
	if s.spellings == nil {
		s.spellings = map[string]*Path{}
	}
	s.spellings[path.under(s.part).String()] = spelt.under(s.respell(s.part))
}

func (s *Scope) spelt(path *Path) *Path {
	return s.respell(path.under(s.part))
}

func (s *Scope) respell(path *Path) *Path {
	if path == nil || s.spellings == nil {
		return path
	}
	if spelt, found := s.spellings[path.String()]; found {
		return spelt
	}
	return &Path{parent: s.respell(path.parent), key: path.key, index: path.index}
}

// Name returns path as the input spells it.
func (s *Scope) Name(path *Path) string {
	return s.spelt(path).under(s.base).String()
}

// Has reports whether the input has the field.
func (s *Scope) Has(path *Path) bool {
	node, _ := s.locate(s.spelt(path))
	return node != nil
}

// Failed reports whether the field, or one that contains it, has an error.
func (s *Scope) Failed(path *Path) bool {
	if len(s.failed) == 0 {
		return false
	}
	for path = s.spelt(path); path != nil; path = path.parent {
		if s.failed[path.String()] {
			return true
		}
	}
	return s.failed[""]
}

// Errorf reports that a field cannot be used.
func (s *Scope) Errorf(path *Path, format string, args ...any) {
	if s.Stopped() || s.Failed(path) {
		return
	}
	if s.failed == nil {
		s.failed = map[string]bool{}
	}
	s.failed[s.spelt(path).String()] = true
	s.log.Error(s.entry(path, fmt.Sprintf(format, args...)))
}

// ErrorOnLine reports an error that leaves the field at path usable.
func (s *Scope) ErrorOnLine(line int, path *Path, message string) {
	s.log.Error(Entry{Line: line, Field: s.Name(path), Message: message})
}

// WarnOnLine is Warnf for something within path that must not be named.
func (s *Scope) WarnOnLine(line int, path *Path, message string) {
	s.log.warn(func() Entry { return Entry{Line: line, Field: s.Name(path), Message: message} })
}

// Warnf reports that a field is ignored.
func (s *Scope) Warnf(path *Path, format string, args ...any) {
	if !s.Failed(path) {
		s.log.warn(func() Entry { return s.entry(path, fmt.Sprintf(format, args...)) })
	}
}

func (s *Scope) entry(path *Path, message string) Entry {
	_, line := s.locate(s.spelt(path))
	return Entry{Line: line, Field: s.Name(path), Message: message}
}

// locate gives a field that is absent the line of the nearest one around it.
func (s *Scope) locate(path *Path) (*document.Node, int) {
	if path == nil {
		return s.root, s.root.Line
	}
	parent, line := s.locate(path.parent)
	switch {
	case parent == nil:
	case path.index < 0:
		if field, found := parent.Field(path.key); found {
			return field.Value, field.Line
		}
	case path.index < len(parent.Items):
		return parent.Items[path.index], parent.Items[path.index].Line
	}
	return nil, line
}
