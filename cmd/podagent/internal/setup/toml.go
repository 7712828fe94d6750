package setup

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// setting is one line of config.toml.
type setting struct {
	table []string
	key   string
	// value is in TOML.
	value string
}

func newSetting[T string | bool | int | []string](table []string, key string, value T) setting {
	// JSON writes these as TOML does.
	text, _ := json.Marshal(value)
	return setting{table, key, string(text)}
}

var bareKey = regexp.MustCompile(`^[\w-]+$`)

func (s setting) header() string {
	parts := slices.Clone(s.table)
	for i, part := range parts {
		if !bareKey.MatchString(part) {
			parts[i] = newSetting(nil, "", part).value
		}
	}
	return "[" + strings.Join(parts, ".") + "]"
}

func (s setting) line() string { return s.key + " = " + s.value }

func (s setting) String() string {
	if len(s.table) == 0 {
		return s.line()
	}
	return s.line() + " in " + s.header()
}

// apply returns the document with the setting, and every other byte as it was.
// The result is not valid if the table was written inline.
func (s setting) apply(document []byte) []byte {
	splice := func(from, to int, text string) []byte {
		return slices.Concat(document[:from], []byte(text), document[to:])
	}
	if len(document) > 0 && !bytes.HasSuffix(document, []byte("\n")) {
		document = append(slices.Clip(document), '\n')
	}
	at, indent := -1, ""
	var table []string
	var parser unstable.Parser
	for parser.Reset(document); parser.NextExpression(); {
		expression := parser.Expression()
		key, keyEnd := keyOf(expression)
		lineStart := bytes.LastIndexByte(document[:keyEnd], '\n') + 1
		if len(s.table) == 0 && at < 0 {
			at = lineStart
		}
		if expression.Kind == unstable.KeyValue {
			if slices.Equal(slices.Concat(table, key), slices.Concat(s.table, []string{s.key})) {
				return splice(keyEnd, end(expression.Raw), " = "+s.value)
			}
		} else if table = key; slices.Equal(table, s.table) {
			at = keyEnd + bytes.IndexByte(document[keyEnd:], '\n') + 1
			indent = string(document[lineStart:lineStart+bytes.IndexByte(document[lineStart:], '[')]) + "  "
		}
	}
	switch {
	case at >= 0:
		return splice(at, at, indent+s.line()+"\n")
	case len(s.table) == 0:
		return splice(len(document), len(document), s.line()+"\n")
	}
	return splice(len(document), len(document), "\n"+s.header()+"\n  "+s.line()+"\n")
}

func keyOf(expression *unstable.Node) (parts []string, offsetAfter int) {
	for each := expression.Key(); each.Next(); {
		parts, offsetAfter = append(parts, string(each.Node().Data)), end(each.Node().Raw)
	}
	return parts, offsetAfter
}

func end(r unstable.Range) int { return int(r.Offset + r.Length) }
