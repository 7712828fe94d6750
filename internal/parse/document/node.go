// Package document reads YAML and JSON into trees that keep each value's line
// and the text that was typed, within fixed bounds on time and memory.
package document

import "slices"

// Kind is the shape of a node.
type Kind uint8

// The shapes of a node.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// Node is one value. Aliases are resolved, so a node may have several parents.
type Node struct {
	Kind Kind
	// Quoted is set on a scalar that is text whatever it looks like.
	Quoted   bool
	Anchored bool
	Line     int
	Text     string
	Items    []*Node
	// Fields keeps the order of the input, and any repeated keys.
	Fields []Field
	// flaw is set by ReadStream on a node that Read refuses.
	flaw *flaw
}

// Field is one entry of a map.
type Field struct {
	Key   string
	Line  int
	Value *Node
}

// Field returns the first entry with that key.
func (n *Node) Field(key string) (Field, bool) {
	for _, field := range n.Fields {
		if field.Key == key {
			return field, true
		}
	}
	return Field{}, false
}

// Has reports whether the node is a map with any of the keys.
func (n *Node) Has(keys ...string) bool {
	return slices.ContainsFunc(n.Fields, func(field Field) bool { return slices.Contains(keys, field.Key) })
}

// At descends through maps, and returns nil if the keys lead nowhere.
func (n *Node) At(keys ...string) *Node {
	for _, key := range keys {
		field, found := n.Field(key)
		if !found {
			return nil
		}
		n = field.Value
	}
	return n
}

// Blank reports whether nothing at all was typed, not even null.
func (n *Node) Blank() bool {
	return n.Kind == Null && n.Text == ""
}

// Shape names the node's kind for a message, without giving its content away.
func (n *Node) Shape() string {
	return [...]string{Null: "empty", Scalar: "a single value", List: "a list", Map: "a map"}[n.Kind]
}
