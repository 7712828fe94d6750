package etcd

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"

	"podagent/internal/cluster"
)

// maxNodes bounds what the aliases of a list may expand to.
const maxNodes = 1 << 18

// entry is one item of a list as a document of its own, in the list's envelope if that has one.
type entry struct {
	text []byte
	head cluster.EntryHead
}

// split returns nothing for a value that has no entries or cannot be taken apart.
func split(value []byte) []entry {
	if json.Valid(value) {
		return splitJSON(value)
	}
	var entries []entry
	budget := maxNodes
	for decoder := yaml.NewDecoder(bytes.NewReader(value)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return entries
		} else if err != nil || len(document.Content) == 0 {
			return nil
		}
		root := expand(document.Content[0], &budget, 0)
		if budget < 0 {
			return nil
		}
		more, err := splitYAML(root)
		if err != nil {
			return nil
		}
		entries = append(entries, more...)
	}
}

func splitJSON(value []byte) []entry {
	var (
		items    []json.RawMessage
		envelope map[string]json.RawMessage
	)
	if json.Unmarshal(value, &items) != nil && (json.Unmarshal(value, &envelope) != nil || json.Unmarshal(envelope["items"], &items) != nil) {
		items, envelope = []json.RawMessage{value}, nil
	}
	entries := make([]entry, len(items))
	for i, item := range items {
		// What has the wrong shape stays empty, and the parser says why.
		_ = json.Unmarshal(item, &entries[i].head)
		if entries[i].text = slices.Concat([]byte("["), item, []byte("]")); envelope != nil {
			envelope["items"] = entries[i].text
			entries[i].text, _ = json.Marshal(envelope)
		}
	}
	return entries
}

func splitYAML(root *yaml.Node) ([]entry, error) {
	if root.Kind == yaml.ScalarNode && root.Tag == "!!null" && root.Value == "" {
		return nil, nil
	}
	list := root
	for i := 0; root.Kind == yaml.MappingNode && i+1 < len(root.Content); i += 2 {
		if root.Content[i].Value == "items" {
			list = root.Content[i+1]
		}
	}
	if list.Kind != yaml.SequenceNode {
		list = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{root}}
		root = list
	}
	items := list.Content
	entries := make([]entry, len(items))
	for i, item := range items {
		_ = item.Decode(&entries[i].head)
		list.Content = []*yaml.Node{item}
		var err error
		if entries[i].text, err = yaml.Marshal(root); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// expand copies a node without aliases, since one may lead into another entry.
func expand(node *yaml.Node, budget *int, depth int) *yaml.Node {
	const maxDepth, bytesPerNode = 100, 64
	if *budget -= 1 + len(node.Value)/bytesPerNode; *budget < 0 || depth > maxDepth {
		*budget = -1
		return node
	}
	if node.Kind == yaml.AliasNode {
		return expand(node.Alias, budget, depth+1)
	}
	copied := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value}
	if node.Tag == "!!merge" {
		// The encoder would spell the tag out.
		copied.Tag = ""
	}
	for _, child := range node.Content {
		copied.Content = append(copied.Content, expand(child, budget, depth+1))
	}
	return copied
}
