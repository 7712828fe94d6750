package document

import "fmt"

const (
	maxDepth     = 100
	maxDocuments = 10_000
	// maxValues counts keys too.
	maxValues = 250_000
	// maxAliasValues and maxAliasText bound what aliases add to an input.
	maxAliasValues = 100_000
	maxAliasText   = 4 << 20
	// maxSeparators bounds the tree that the YAML library builds before any
	// other limit can be applied.
	maxSeparators = 250_000
	// maxReparse bounds the bytes parsed again to find the lines of errors.
	maxReparse = 2 << 20
)

// Error is a reason why a document cannot be read.
type Error struct {
	Line    int
	Message string
	// syntax is set when the text is not YAML at all.
	syntax bool
	// final is set on a JSON error that reading the text as YAML would hide.
	final bool
	// fatal ends the reading of the whole input.
	fatal bool
}

// usage is what one input has spent of its limits.
type usage struct {
	documents, values, aliasValues, aliasText, separators, reparsed int
	// keepsFlaws has the reading go on after a flaw, of which firstFlaw is the error.
	keepsFlaws bool
	firstFlaw  *Error
}

func overLimit(line int, format string, limit int) *Error {
	return &Error{Line: line, Message: fmt.Sprintf(format, limit), fatal: true}
}

func checkDepth(line, depth int) *Error {
	if depth > maxDepth {
		return overLimit(line, "nesting is deeper than %d levels", maxDepth)
	}
	return nil
}

func (u *usage) addDocument(line int) *Error {
	if u.documents++; u.documents > maxDocuments {
		return overLimit(line, "the input has more than %d documents; split it up", maxDocuments)
	}
	return nil
}

func (u *usage) addValue(line int) *Error {
	if u.values++; u.values > maxValues {
		return overLimit(line, "the input has more than %d values; split it up", maxValues)
	}
	return nil
}

func (u *usage) addAlias(line int, target extent) *Error {
	u.aliasValues += target.values
	u.aliasText += target.text
	switch {
	case u.aliasValues > maxAliasValues:
		return overLimit(line, "aliases expand to more than %d values", maxAliasValues)
	case u.aliasText > maxAliasText:
		return overLimit(line, "aliases expand to more than %d MiB", maxAliasText>>20)
	}
	return nil
}

// addSeparators counts the characters that can open a YAML value. It cannot
// tell those inside text from the rest, so it errs on the high side.
func (u *usage) addSeparators(part section) *Error {
	for i, c := range part.text {
		switch c {
		case ',', '[', '{':
			u.separators++
		case ':', '-', '?':
			if i+1 == len(part.text) || part.text[i+1] <= ' ' || part.text[i+1] >= 0x80 {
				u.separators++
			}
		}
		if u.separators > maxSeparators {
			return overLimit(part.lineAt(i), "the input has more than %d entries and separators; split it up", maxSeparators)
		}
	}
	return nil
}
