// Package decode fills Go types from a document. It first walks the document
// against the type, which yields every problem with its position and a copy in
// which each value has exactly the type that its field wants.
package decode

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"podagent/manifests/internal/document"
	"podagent/manifests/internal/report"
)

// maxEntries bounds one list or map, as an entry can take a hundred times more
// memory than its text.
const maxEntries = 10_000

type walker struct {
	scope *report.Scope
	root  reflect.Type
	// out is the exact copy, as YAML in flow style.
	out []byte
}

// Object decodes the scope's object. A value that has an error is left zero,
// but present, so that the rest can still be validated.
func Object[T any](scope *report.Scope) *T {
	w := walker{scope: scope, root: reflect.TypeFor[T]()}
	w.value(scope.Root(), w.root, nil)
	object := new(T)
	if scope.Stopped() {
		return object
	}
	if err := yaml.Unmarshal(w.out, object); err != nil {
		// The library's message may quote a value.
		scope.Errorf(nil, "cannot decode this object")
	}
	return object
}

func (w *walker) value(node *document.Node, t reflect.Type, path *report.Path) {
	t = indirect(t)
	if convert := scalarOf(t); convert != nil {
		literal, err := convert(node, path)
		if err != nil {
			w.scope.Errorf(path, "%v", err)
		}
		w.out = append(w.out, literal...)
		return
	}
	switch t.Kind() {
	case reflect.Slice:
		w.list(node, t, path)
	case reflect.Map:
		w.dictionary(node, t, path)
	default:
		w.object(node, t, path)
	}
}

func (w *walker) list(node *document.Node, t reflect.Type, path *report.Path) {
	items := node.Items
	switch {
	case node.Kind == document.Scalar && t == reflect.TypeFor[Words]():
		for word := range strings.FieldsSeq(node.Text) {
			if len(items) > maxEntries {
				break
			}
			items = append(items, &document.Node{Kind: document.Scalar, Text: word})
		}
	case node.Kind != document.List:
		w.scope.Errorf(path, "must be a list, not %s%s", node.Shape(), listAdvice(node))
	}
	if len(items) == 0 || w.tooLong(len(items), path) {
		w.out = append(w.out, "null"...)
		return
	}
	w.out = append(w.out, '[')
	for i, item := range items {
		if w.scope.Stopped() {
			break
		}
		w.value(item, t.Elem(), path.Index(i))
		w.out = append(w.out, ',')
	}
	w.out = append(w.out, ']')
}

func listAdvice(node *document.Node) string {
	switch {
	case node.Kind != document.Map || len(node.Fields) == 0:
		return ""
	case strings.HasPrefix(node.Fields[0].Key, "-"):
		return fmt.Sprintf(`; put a space after the "-" on line %d`, node.Fields[0].Line)
	}
	return `; start each entry with "- "`
}

func (w *walker) tooLong(entries int, path *report.Path) bool {
	if entries > maxEntries {
		w.scope.Errorf(path, "has more than %d entries", maxEntries)
	}
	return entries > maxEntries
}

// fields returns a map's entries, each key once.
func (w *walker) fields(node *document.Node, path *report.Path) []document.Field {
	if node.Kind != document.Map {
		w.scope.Errorf(path, "must be a map, not %s", node.Shape())
	}
	if w.tooLong(len(node.Fields), path) {
		return nil
	}
	return w.uniqueFields(node, path)
}

// ReportRepeats reports the repeated keys of an object that is not decoded.
func ReportRepeats(scope *report.Scope) {
	w := walker{scope: scope}
	w.uniqueFields(scope.Root(), nil)
}

// uniqueFields reports the repeated keys of a map, and returns the other entries.
func (w *walker) uniqueFields(node *document.Node, path *report.Path) []document.Field {
	firstLines := make(map[string]int, len(node.Fields))
	unique := make([]document.Field, 0, len(node.Fields))
	for _, field := range node.Fields {
		first, repeated := firstLines[field.Key]
		if !repeated {
			firstLines[field.Key] = field.Line
			unique = append(unique, field)
			continue
		}
		message := fmt.Sprintf("duplicate key, first set on line %d", first)
		if path == nil && (field.Key == "kind" || field.Key == "version") {
			message += `; put "---" between documents`
		}
		w.keyError(field, path, message)
	}
	return unique
}

func (w *walker) dictionary(node *document.Node, t reflect.Type, path *report.Path) {
	fields := w.fields(node, path)
	if len(fields) == 0 {
		w.out = append(w.out, "null"...)
		return
	}
	w.out = append(w.out, '{')
	isData := w.isData(path)
	for _, field := range fields {
		if isData {
			if err := CheckKey(field.Key); err != nil {
				w.keyError(field, path, err.Error())
				continue
			}
		}
		if field.Value.Kind == document.Null && (t.Elem().Kind() == reflect.String || t.Elem() == reflect.TypeFor[[]byte]()) {
			field.Value = &document.Node{Kind: document.Scalar}
		}
		w.entry(field, t.Elem(), path)
	}
	w.out = append(w.out, '}')
}

func (w *walker) object(node *document.Node, t reflect.Type, path *report.Path) {
	info := infoOf(t)
	w.out = append(w.out, '{')
	for _, field := range w.fields(node, path) {
		fieldType, known := info.types[field.Key]
		switch {
		case w.scope.Stopped() || fieldType == reflect.TypeFor[Unread]():
		case !known:
			w.unknown(field, node, info, path)
		case field.Value.Kind != document.Null:
			w.entry(field, fieldType, path)
		case info.choice && field.Value.Blank() && fieldType.Kind() == reflect.Pointer:
			// "never:" with nothing after it is a choice all the same.
			field.Value = &document.Node{Kind: document.Map}
			w.entry(field, fieldType, path)
		}
	}
	w.out = append(w.out, '}')
}

func (w *walker) entry(field document.Field, t reflect.Type, path *report.Path) {
	// Only a key marked with "?" may be of any length.
	w.out = append(w.out, "? "...)
	w.out = strconv.AppendQuote(w.out, field.Key)
	w.out = append(w.out, ": "...)
	w.value(field.Value, t, path.Key(field.Key))
	w.out = append(w.out, ',')
}
