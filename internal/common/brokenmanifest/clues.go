// Package brokenmanifest tells which objects a text that cannot be parsed may declare once it is mended.
package brokenmanifest

import (
	"bufio"
	"io"
	"strings"
	"unicode"

	"podagent/internal/common/spelling"
)

const (
	// most bounds each set of words, and so the memory that a text takes.
	most = 20_000
	// longestPhrase is far more than a name and its key.
	longestPhrase = 4096
)

// Clues is what is left of a text to tell by. The zero value is a text that declares nothing.
type Clues struct {
	// Blank is set if there was no text.
	Blank bool
	// words holds every word, and names those that a key such as "name" leads to. Both are folded.
	words, names map[string]bool
	// partial is set if names lacks some.
	partial bool
}

// Read gathers the clues in text. Comments count only if there is nothing else.
func Read(text io.Reader) *Clues {
	body, comments := newClues(), newClues()
	into, lineStart := body, true
	var phrase []byte
	for reader := bufio.NewReader(text); ; {
		b, err := reader.ReadByte()
		switch {
		case err != nil:
			if into.add(string(phrase)); body.Blank {
				body = comments
			}
			body.partial = body.partial || err != io.EOF
			return body
		case b == 0 || b > unicode.MaxASCII:
			// No name has these, and without them UTF-16 reads as UTF-8.
		case b == '\n' || b == '\r':
			into.add(string(phrase))
			into, lineStart, phrase = body, true, phrase[:0]
		case lineStart && b == '#':
			into, lineStart, comments.Blank = comments, false, false
		case lineStart && (b == ' ' || b == '\t'):
		case strings.IndexByte(",{}[]", b) >= 0 || (len(phrase) > longestPhrase && b == ' '):
			into.add(string(phrase))
			into.Blank, lineStart, phrase = false, false, phrase[:0]
		case len(phrase) < 2*longestPhrase:
			into.Blank, lineStart, phrase = false, false, append(phrase, b)
		}
	}
}

func newClues() *Clues {
	return &Clues{Blank: true, words: map[string]bool{}, names: map[string]bool{}}
}

// add takes in a key with its value, or whatever stands in their place.
func (c *Clues) add(phrase string) {
	phrase = strings.TrimLeft(phrase, "- \t")
	if image, isImage := strings.CutPrefix(strings.TrimPrefix(phrase, `"`), "image"); isImage && strings.HasPrefix(strings.TrimPrefix(image, `"`), ": ") {
		// Many objects are named after an image that others run too.
		_, value, _ := strings.Cut(image, " ")
		_, phrase, _ = strings.Cut(value, " ")
	}
	words := strings.FieldsFunc(phrase, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_' && r != '.'
	})
	for _, word := range words {
		if len(c.words) < most {
			// A lost line break joins a name to the key that most often follows it.
			c.words[fold(word)], c.words[fold(strings.TrimSuffix(word, "spec"))] = true, true
		}
	}
	if len(words) < 2 {
		return
	}
	if _, isName := spelling.Nearest(words[0], []string{"name"}); !isName && words[0] != "id" {
		return
	}
	if len(c.names) < most {
		c.names[fold(words[1])], c.names[fold(strings.Join(words[1:], ""))] = true, true
	} else {
		c.partial = true
	}
}

func fold(word string) string { return strings.ReplaceAll(spelling.Fold(word), ".", "") }

// Has reports whether the text has a word, in any letter case and with any of "-", "_" and ".".
func (c *Clues) Has(word string) bool { return c.words[fold(word)] || c.names[fold(word)] }

// Suggest reports whether the text has name in it, or gives a name that may be a slip for it.
// One that is among others, or is only numbered differently, is no slip.
func (c *Clues) Suggest(name string, others func() []string) bool {
	if c.partial || c.Has(name) {
		return true
	}
	// Any two names that are shorter are a slip apart.
	if name = fold(name); len(name) < 3 {
		return false
	}
	for given := range c.names {
		if _, near := spelling.Nearest(given, []string{name}); near && unnumbered(given) != unnumbered(name) && !among(others(), given) {
			return true
		}
	}
	return false
}

func unnumbered(name string) string { return strings.TrimRight(name, "0123456789") }

func among(names []string, folded string) bool {
	for _, name := range names {
		if fold(name) == folded {
			return true
		}
	}
	return false
}
