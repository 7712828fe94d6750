package document

import (
	"bytes"
	"iter"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\ufeff"

var newline = []byte{'\n'}

// section is the text between two document markers.
type section struct {
	text      []byte
	firstLine int
}

func (s section) lineAt(offset int) int {
	return s.firstLine + bytes.Count(s.text[:offset], newline)
}

// Read yields each document that is not empty, or the reason why it cannot be
// read. A syntax error costs only its own document.
func Read(data []byte) iter.Seq2[*Node, *Error] {
	return func(yield func(*Node, *Error) bool) {
		text, err := plainText(data)
		if err != nil {
			yield(nil, err)
			return
		}
		var used usage
		for part := range sections(text) {
			roots, err := readSection(part, &used)
			for _, root := range roots {
				if root.Kind != Null && !yield(root, nil) {
					return
				}
			}
			if err != nil && (!yield(nil, err) || err.fatal) {
				return
			}
		}
	}
}

func readSection(part section, used *usage) ([]*Node, *Error) {
	var jsonErr *Error
	if part.text[0] == '{' || part.text[0] == '[' {
		before := *used
		var roots []*Node
		if roots, jsonErr = readJSON(part, used); jsonErr == nil || jsonErr.final || jsonErr.fatal {
			return roots, jsonErr
		}
		*used = before
	}
	roots, err := readYAML(part, used)
	if err != nil && err.syntax && jsonErr != nil && opensLikeJSON(part.text) {
		return nil, jsonErr
	}
	return roots, err
}

// plainText gives UTF-8 with "\n" for every line ending.
func plainText(data []byte) ([]byte, *Error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), bytes.TrimPrefix(data, []byte(byteOrderMark)))
	if err != nil {
		return nil, &Error{Message: "cannot decode the text: " + err.Error() + "; save it as UTF-8"}
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), newline), []byte{'\r'}, newline)
	}
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		switch {
		case r == 0:
			return nil, &Error{Line: section{text, 1}.lineAt(i), Message: "cannot read a NUL byte; save the file as UTF-8 text"}
		case r == utf8.RuneError && size == 1:
			return nil, &Error{Line: section{text, 1}.lineAt(i), Message: "cannot read bytes that are not UTF-8; save the file as UTF-8"}
		}
		i += size
	}
	return text, nil
}

// sections cuts text at "---" and "...", which YAML forbids inside any value.
// Each section starts at its first line of content.
func sections(text []byte) iter.Seq[section] {
	return func(yield func(section) bool) {
		start, startLine := -1, 0
		end, number := 0, 0
		for line := range bytes.Lines(text) {
			lineStart := end
			end += len(line)
			number++
			// Files joined with cat keep their byte order marks.
			line = bytes.TrimPrefix(line, []byte(byteOrderMark))
			if isMarker(line) {
				if start >= 0 && !yield(section{text[start:lineStart], startLine}) {
					return
				}
				start, line = -1, bytes.TrimLeft(line[3:], " \t")
			}
			content := bytes.TrimLeft(line, " \t\n")
			if start >= 0 || len(content) == 0 || content[0] == '#' || bytes.HasPrefix(line, []byte("%YAML ")) {
				continue
			}
			if content[0] == '{' || content[0] == '[' {
				line = content
			}
			start, startLine = end-len(line), number
		}
		if start >= 0 {
			yield(section{text[start:], startLine})
		}
	}
}

func isMarker(line []byte) bool {
	return (bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("..."))) && (len(line) == 3 || line[3] <= ' ')
}
