package document

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	// Only nodes keep lines and the text as typed: the top package's Unmarshal turns 1.10 into "1.1".
	yaml "sigs.k8s.io/yaml/goyaml.v3"
)

// extent is the size of a node with its aliases written out.
type extent struct {
	values, text, depth int
}

func (e *extent) add(child extent) {
	e.values += child.values
	e.text += child.text
	e.depth = max(e.depth, child.depth+1)
}

type measured struct {
	node *Node
	size extent
}

type yamlReader struct {
	used       *usage
	lineOffset int
	// anchors holds only finished nodes, so an alias to any other is a cycle.
	anchors map[*yaml.Node]measured
}

// flaw is valid YAML that no manifest may have. example fails with the same message.
type flaw struct{ example, message string }

var (
	customTag = &flaw{"!tag x", `cannot use this YAML tag; quote text that starts with "!"`}
	nestedKey = &flaw{"{[]: x}", `a key must be text; fill in any "{{ }}" template, or quote it`}
	badMerge  = &flaw{"{<<: x}", `"<<" merges only a map or a list of maps`}
)

// refuse fails, or notes the flaw on node.
func (r *yamlReader) refuse(node *Node, line int, found *flaw) *Error {
	err := &Error{Line: line, Message: found.message}
	if !r.used.keepsFlaws {
		return err
	}
	node.flaw, r.used.firstFlaw = cmp.Or(node.flaw, found), cmp.Or(r.used.firstFlaw, err)
	return nil
}

// ReadStream is Read for YAML whose parts are then written out and read one by one. Its documents
// share their anchors. If all that is wrong lies within values, it returns the documents as well as the error.
func ReadStream(data []byte) ([]*Node, *Error) {
	// The parts have no aliases left, so these may add as much as could have been typed.
	used := usage{keepsFlaws: true, aliasValues: maxAliasValues - maxValues}
	roots, err := readYAML(section{data, 1}, &used)
	return slices.DeleteFunc(roots, (*Node).Blank), cmp.Or(err, used.firstFlaw)
}

func readYAML(part section, used *usage) ([]*Node, *Error) {
	if err := used.addDocument(part.firstLine); err != nil {
		return nil, err
	}
	if err := used.addSeparators(part); err != nil {
		return nil, err
	}
	parsed, parseErr := parseYAML(part.text)
	if parseErr != nil {
		return nil, explain(parseErr, part, used)
	}
	r := yamlReader{used: used, lineOffset: part.firstLine - 1, anchors: map[*yaml.Node]measured{}}
	var roots []*Node
	for _, source := range parsed {
		root, err := r.convert(source, 1)
		if err != nil {
			return nil, err
		}
		roots = append(roots, root.node)
	}
	return roots, nil
}

// parseYAML reads to the end, because the library notices text after a
// document only when it is asked for the next one.
func parseYAML(text []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var parsed yaml.Node
		if err := decoder.Decode(&parsed); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, parsed.Content...)
	}
}

func (r *yamlReader) convert(source *yaml.Node, depth int) (measured, *Error) {
	line := source.Line + r.lineOffset
	if source.Kind == yaml.AliasNode {
		return r.alias(source.Alias, line, depth)
	}
	if err := r.used.addValue(line); err != nil {
		return measured{}, err
	}
	result := measured{&Node{Line: line, Anchored: source.Anchor != ""}, extent{values: 1, text: len(source.Value)}}
	if source.Style&yaml.TaggedStyle != 0 && !slices.Contains(plainTags, source.Tag) {
		if err := r.refuse(result.node, line, customTag); err != nil {
			return measured{}, err
		}
	}
	if source.Kind == yaml.ScalarNode {
		result.node.Text = source.Value
		result.node.Quoted = source.Style != 0 && source.Tag == "!!str"
		if source.Tag != "!!null" {
			result.node.Kind = Scalar
		}
	} else if err := r.fill(&result, source, depth); err != nil {
		return measured{}, err
	}
	if result.node.Anchored {
		r.anchors[source] = result
	}
	return result, nil
}

var plainTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq", "!!merge", "!!timestamp"}

func (r *yamlReader) alias(anchor *yaml.Node, line, depth int) (measured, *Error) {
	target, finished := r.anchors[anchor]
	if !finished {
		return measured{}, &Error{Line: line, Message: "an alias cannot refer to a value that contains it"}
	}
	if err := checkDepth(line, depth+target.size.depth-1); err != nil {
		return measured{}, err
	}
	return target, r.used.addAlias(line, target.size)
}

func (r *yamlReader) fill(parent *measured, source *yaml.Node, depth int) *Error {
	if err := checkDepth(parent.node.Line, depth); err != nil {
		return err
	}
	parent.size.depth = 1
	children := make([]*Node, len(source.Content))
	for i, content := range source.Content {
		child, err := r.convert(content, depth+1)
		if err != nil {
			return err
		}
		children[i] = child.node
		parent.size.add(child.size)
	}
	if source.Kind == yaml.SequenceNode {
		parent.node.Kind, parent.node.Items = List, children
		return nil
	}
	parent.node.Kind = Map
	return r.pair(parent.node, children)
}

// pair turns alternating keys and values into fields.
func (r *yamlReader) pair(node *Node, children []*Node) *Error {
	node.Fields = make([]Field, 0, len(children)/2)
	var merged []*Node
	for i := 0; i < len(children); i += 2 {
		key, value := children[i], children[i+1]
		found := key.flaw
		switch {
		case key.Kind == List || key.Kind == Map:
			found = cmp.Or(found, nestedKey)
		case key.Text != "<<" || key.Quoted:
			node.Fields = append(node.Fields, Field{Key: key.Text, Line: key.Line, Value: value})
		default:
			sources := []*Node{value}
			if value.Kind == List {
				sources = value.Items
			}
			for _, source := range sources {
				if found = cmp.Or(found, value.flaw, source.flaw); source.Kind != Map {
					found = cmp.Or(found, badMerge)
				}
			}
			merged = append(merged, sources...)
		}
		if found != nil {
			if err := r.refuse(node, key.Line, found); err != nil {
				return err
			}
		}
	}
	merge(node, merged)
	return nil
}

// merge adds the fields that node lacks; earlier sources win. A key repeated
// within one source stays repeated, so that it is reported.
func merge(node *Node, sources []*Node) {
	if len(sources) == 0 {
		return
	}
	taken := make(map[string]bool, len(node.Fields))
	marked := 0
	for _, source := range sources {
		for ; marked < len(node.Fields); marked++ {
			taken[node.Fields[marked].Key] = true
		}
		for _, field := range source.Fields {
			if !taken[field.Key] {
				node.Fields = append(node.Fields, field)
			}
		}
	}
}
