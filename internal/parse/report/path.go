package report

import (
	"strconv"
	"strings"

	"podagent/internal/common/spelling"
)

// longestQuote bounds how much of the input one message repeats.
const longestQuote = 80

// Path leads from the top of an object to one of its fields. The nil Path is
// the object itself.
type Path struct {
	parent *Path
	key    string
	// index is negative for a key.
	index int
}

// At returns the path through the given keys.
func At(keys ...string) *Path {
	return (*Path)(nil).Key(keys...)
}

// Key descends through maps.
func (p *Path) Key(keys ...string) *Path {
	for _, key := range keys {
		p = &Path{parent: p, key: key, index: -1}
	}
	return p
}

// Index descends into a list.
func (p *Path) Index(index int) *Path {
	return &Path{parent: p, index: index}
}

// Keys returns the path's keys, without its indexes.
func (p *Path) Keys() []string {
	switch {
	case p == nil:
		return nil
	case p.index >= 0:
		return p.parent.Keys()
	}
	return append(p.parent.Keys(), p.key)
}

// under returns p as seen from an object that holds p's object at base.
func (p *Path) under(base *Path) *Path {
	if p == nil {
		return base
	}
	if base == nil {
		return p
	}
	return &Path{parent: p.parent.under(base), key: p.key, index: p.index}
}

func (p *Path) String() string {
	switch {
	case p == nil:
		return ""
	case p.index >= 0:
		return p.parent.String() + "[" + strconv.Itoa(p.index) + "]"
	case !IsWord(p.key):
		return p.parent.String() + "[" + Quote(p.key) + "]"
	case p.parent == nil:
		return p.key
	}
	return p.parent.String() + "." + p.key
}

// IsWord reports whether text is short and holds only what field names do.
func IsWord(text string) bool {
	return text != "" && len(text) <= longestQuote &&
		strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == ""
}

// Quote makes the input's own text fit for a message: quoted, and cut short.
func Quote(text string) string {
	if len(text) > longestQuote {
		text = strings.ToValidUTF8(text[:longestQuote], "") + "..."
	}
	return strconv.Quote(text)
}

// Word is Quote for text that needs no quotes when it is a word.
func Word(text string) string {
	if IsWord(text) {
		return text
	}
	return Quote(text)
}

// DidYouMean ends a message with a suggestion, if there is one.
func DidYouMean(name string) string {
	if name == "" {
		return ""
	}
	return "; did you mean " + Quote(name) + "?"
}

// Suggest is DidYouMean for the known name that is nearest to name.
func Suggest(name string, known []string) string {
	nearest, _ := spelling.Nearest(name, known)
	return DidYouMean(nearest)
}
