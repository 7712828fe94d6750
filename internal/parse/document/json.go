package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"
)

// jsonReader exists because the YAML library refuses some valid JSON, such as
// surrogate escapes.
type jsonReader struct {
	tokens *json.Decoder
	text   []byte
	used   *usage
	// line is the line at offset.
	line, offset int
}

func opensLikeJSON(text []byte) bool {
	rest := bytes.TrimLeft(text, "[{ \t\n")
	return len(rest) == 0 || rest[0] == '"'
}

// readJSON reads one value, or several in a row.
func readJSON(part section, used *usage) ([]*Node, *Error) {
	r := jsonReader{tokens: json.NewDecoder(bytes.NewReader(part.text)), text: part.text, used: used, line: part.firstLine}
	r.tokens.UseNumber()
	var roots []*Node
	for r.skipSpace() {
		if err := used.addDocument(r.line); err != nil {
			return nil, err
		}
		root, err := r.value(1)
		if err != nil {
			return nil, err
		}
		roots = append(roots, root)
	}
	return roots, nil
}

// skipSpace moves line to the next token, and reports whether there is one.
func (r *jsonReader) skipSpace() bool {
	rest := bytes.TrimLeft(r.text[r.tokens.InputOffset():], " \t\n")
	if len(rest) > 0 {
		r.advance(len(r.text) - len(rest))
	}
	return len(rest) > 0
}

func (r *jsonReader) advance(offset int) {
	if offset > r.offset {
		r.line += bytes.Count(r.text[r.offset:offset], newline)
		r.offset = offset
	}
}

func (r *jsonReader) token() (json.Token, *Error) {
	token, err := r.tokens.Token()
	r.advance(int(r.tokens.InputOffset()))
	if err == nil {
		return token, nil
	}
	if !r.skipSpace() || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, &Error{Line: r.line, Message: "cannot parse JSON: it ends before all its quotes and brackets are closed"}
	}
	if rest := r.text[r.offset:]; bytes.HasPrefix(rest, []byte("//")) || bytes.HasPrefix(rest, []byte("/*")) {
		// YAML would take the comment for part of the next value.
		return nil, &Error{Line: r.line, Message: "cannot parse JSON: it has no comments; remove this one", final: true}
	}
	return nil, &Error{Line: r.line, Message: "cannot parse JSON: " + withoutContent(err.Error())}
}

// withoutContent keeps the character that the library names out of its message,
// unless it is JSON's own: it may be a piece of a password.
func withoutContent(cause string) string {
	rest, named := strings.CutPrefix(cause, "invalid character '")
	switch {
	case !named:
		return cause
	case strings.Contains(rest, " in string ") || strings.Contains(rest, " escape"):
		return `text in quotes has a line break, a tab or a bad escape; write \n, \t and \\`
	case strings.Contains(rest, " literal") || strings.IndexAny(rest, `{}[]",:`) != 0:
		return "unexpected character; put text in double quotes, and commas between values"
	}
	return cause
}

func (r *jsonReader) value(depth int) (*Node, *Error) {
	token, err := r.token()
	if err != nil {
		return nil, err
	}
	if err := r.used.addValue(r.line); err != nil {
		return nil, err
	}
	node := &Node{Kind: Scalar, Line: r.line}
	switch token := token.(type) {
	case string:
		node.Text, node.Quoted = token, true
	case json.Number:
		node.Text = token.String()
	case bool:
		node.Text = strconv.FormatBool(token)
	case json.Delim:
		node.Kind = List
		if token == '{' {
			node.Kind = Map
		}
		return node, r.fill(node, depth)
	default:
		node.Kind, node.Text = Null, "null"
	}
	return node, nil
}

func (r *jsonReader) fill(node *Node, depth int) *Error {
	if err := checkDepth(node.Line, depth); err != nil {
		return err
	}
	for r.tokens.More() {
		first, err := r.value(depth + 1)
		if err != nil {
			return err
		}
		if node.Kind == List {
			node.Items = append(node.Items, first)
			continue
		}
		value, err := r.value(depth + 1)
		if err != nil {
			return err
		}
		node.Fields = append(node.Fields, Field{Key: first.Text, Line: first.Line, Value: value})
	}
	_, err := r.token()
	return err
}
