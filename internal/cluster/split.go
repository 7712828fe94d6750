package cluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"podagent/internal/parse/document"
)

// Entry is one item of a machine's list.
type Entry struct {
	// JSON keeps the bytes of an entry that was JSON, and the text as typed of one that was YAML.
	JSON json.RawMessage
	// Alone is the list with no other entry. It means just what the entry did, which JSON
	// may not: that lacks the list's kind, and has null for a value that was left blank.
	Alone []byte
	// Whole is set if the entry is a document of its own, and not an item in one.
	Whole bool
}

// Split takes a machine's list apart, so that the registry can edit one entry and an agent refuse one.
// Each document is an array, an object with items, or a single entry. With an error it still returns the
// entries if that lies within some of them, such as a YAML tag: their Alone then fails to parse, and their JSON lacks it.
func Split(value []byte) (entries []Entry, err error) {
	if json.Valid(value) {
		return entriesOf(outline(value)), nil
	}
	roots, problem := document.ReadStream(value)
	if problem != nil {
		err = fmt.Errorf("line %d: %s", problem.Line, problem.Message)
	}
	for _, root := range roots {
		entries = append(entries, entriesOf(root)...)
	}
	return entries, err
}

func entriesOf(root *document.Node) []Entry {
	list := root
	at := slices.IndexFunc(root.Fields, func(field document.Field) bool { return field.Key == "items" })
	if at >= 0 {
		list = root.Fields[at].Value
	}
	// Blank items are those of a list that was cut short, which must not pass for an empty one.
	whole := list.Kind != document.List && (list.Kind != document.Null || list.Blank())
	if whole {
		list = &document.Node{Kind: document.List, Items: []*document.Node{root}}
	}
	entries := make([]Entry, len(list.Items))
	for i, item := range list.Items {
		alone := new(*list)
		alone.Items = list.Items[i : i+1]
		if at >= 0 && !whole {
			envelope := new(*root)
			envelope.Fields = slices.Clone(root.Fields)
			envelope.Fields[at].Value, alone = alone, envelope
		}
		entries[i] = Entry{JSON: item.AppendJSON(nil), Alone: alone.AppendYAML(nil), Whole: whole}
	}
	return entries
}

// outline reads JSON only down to its entries, so that they keep their bytes and one of them cannot spoil the rest.
func outline(text []byte) *document.Node {
	var members map[string]json.RawMessage
	if json.Unmarshal(text, &members) != nil || members["items"] == nil {
		return arrayOutline(text)
	}
	root := &document.Node{Kind: document.Map}
	for _, key := range slices.Sorted(maps.Keys(members)) {
		root.Fields = append(root.Fields, document.Field{Key: key, Value: document.Verbatim(members[key])})
		if key == "items" {
			root.Fields[len(root.Fields)-1].Value = arrayOutline(members[key])
		}
	}
	return root
}

func arrayOutline(text []byte) *document.Node {
	var items []json.RawMessage
	if json.Unmarshal(text, &items) != nil {
		return document.Verbatim(bytes.TrimSpace(text))
	}
	list := &document.Node{Kind: document.List}
	for _, item := range items {
		list.Items = append(list.Items, document.Verbatim(item))
	}
	return list
}
