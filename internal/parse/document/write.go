package document

import (
	"encoding/json"
	"strconv"
)

// Verbatim stands for a JSON value that is written out as it is.
func Verbatim(value json.RawMessage) *Node { return &Node{Kind: Scalar, Text: string(value)} }

// AppendJSON writes the node out, with every scalar as it was typed: 1.10 may be meant as text.
func (n *Node) AppendJSON(out []byte) []byte { return n.write(out, false) }

// AppendYAML is AppendJSON that also keeps a blank value apart from null, and a flawed one refused.
func (n *Node) AppendYAML(out []byte) []byte { return n.write(out, true) }

func (n *Node) write(out []byte, asYAML bool) []byte {
	switch {
	case n.flaw != nil && asYAML:
		// The rest is written too, since its names tell what a refused input may declare.
		rest := *n
		rest.flaw = nil
		return append(rest.write(append(out, "["+n.flaw.example+","...), asYAML), ']')
	case n.Kind == Null:
		return append(out, "null"...)
	case n.Kind == Scalar && !n.Quoted && json.Valid([]byte(n.Text)):
		return append(out, n.Text...)
	case n.Kind == Scalar:
		return quote(out, n.Text, asYAML)
	case n.Kind == List:
		out = append(out, '[')
		for i, item := range n.Items {
			out = item.write(separate(out, i), asYAML)
		}
		return append(out, ']')
	}
	out = append(out, '{')
	for i, field := range n.Fields {
		if out = append(quote(separate(out, i), field.Key, asYAML), ':'); !asYAML || !field.Value.Blank() {
			out = field.Value.write(out, asYAML)
		}
	}
	return append(out, '}')
}

func quote(out []byte, text string, asYAML bool) []byte {
	if asYAML {
		// Every escape of Go's means the same in YAML.
		return strconv.AppendQuote(out, text)
	}
	quoted, _ := json.Marshal(text)
	return append(out, quoted...)
}

func separate(out []byte, index int) []byte {
	if index > 0 {
		return append(out, ',')
	}
	return out
}
