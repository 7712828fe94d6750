package registry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/equality"

	"podagent/manifests"
)

// splitList returns a list's entries as JSON. Those that were JSON keep their bytes.
func splitList(value []byte) ([]json.RawMessage, error) {
	if len(bytes.TrimSpace(value)) == 0 {
		return nil, nil
	}
	items, err := itemsOf(value)
	if _, notJSON := errors.AsType[*json.SyntaxError](err); notJSON {
		return splitYAML(value)
	}
	return items, err
}

// itemsOf reads an array, an object with items, or a single entry.
func itemsOf(document []byte) ([]json.RawMessage, error) {
	var items []json.RawMessage
	err := json.Unmarshal(document, &items)
	if _, notArray := errors.AsType[*json.UnmarshalTypeError](err); !notArray {
		return items, err
	}
	var object struct {
		Kind                                  string
		Items, Containers, DesiredState, Spec json.RawMessage
	}
	if json.Unmarshal(document, &object) != nil {
		return nil, errors.New("it is neither a list nor a manifest")
	}
	if object.Items == nil {
		if object.Containers == nil && object.DesiredState == nil && object.Spec == nil && len(parse(document).Objects) == 0 {
			return nil, errors.New("it has neither items nor containers")
		}
		return []json.RawMessage{bytes.TrimSpace(document)}, nil
	}
	if json.Unmarshal(object.Items, &items) != nil {
		return nil, errors.New("its items are no list")
	}
	if object.Kind == "" || object.Kind == "List" || object.Kind == "ContainerManifestList" {
		return items, nil
	}
	return items, sameMeaning(document, items, "its items need a kind and an apiVersion of their own")
}

// sameMeaning fails if an agent would read the items otherwise than it does the original.
func sameMeaning(original []byte, items []json.RawMessage, why string) error {
	array, err := json.Marshal(items)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(parse(original).Objects, parse(array).Objects, func(a, b manifests.Object) bool {
		a.Line = b.Line
		return equality.Semantic.DeepEqual(a, b)
	}) {
		return errors.New(why)
	}
	return nil
}

func splitYAML(value []byte) ([]json.RawMessage, error) {
	items := []json.RawMessage{}
	for decoder := yaml.NewDecoder(bytes.NewReader(value)); ; {
		var root yaml.Node
		err := decoder.Decode(&root)
		if errors.Is(err, io.EOF) {
			return items, sameMeaning(value, items, "its YAML would mean something else as JSON")
		}
		if err == nil {
			// This refuses repeated keys, and aliases that loop or explode.
			err = root.Decode(new(any))
		}
		if err != nil {
			return nil, err
		}
		document, err := toJSON(root.Content[0])
		if err != nil {
			return nil, err
		}
		more, err := itemsOf(document)
		if err != nil {
			return nil, err
		}
		items = append(items, more...)
	}
}

// toJSON keeps the spelling of numbers where it can, since 1.10 may be meant as text.
func toJSON(node *yaml.Node) (json.RawMessage, error) {
	switch node.Kind {
	case yaml.AliasNode:
		return toJSON(node.Alias)
	case yaml.SequenceNode:
		items := make([]json.RawMessage, len(node.Content))
		for i, item := range node.Content {
			var err error
			if items[i], err = toJSON(item); err != nil {
				return nil, err
			}
		}
		return json.Marshal(items)
	case yaml.MappingNode:
		// Decoding resolves merge keys.
		var nodes map[string]yaml.Node
		err := node.Decode(&nodes)
		if err != nil {
			return nil, err
		}
		members := map[string]json.RawMessage{}
		for key, member := range nodes {
			if members[key], err = toJSON(&member); err != nil {
				return nil, err
			}
		}
		return json.Marshal(members)
	}
	switch tag := node.ShortTag(); {
	case tag != "!!int" && tag != "!!float" && tag != "!!bool" && tag != "!!null":
		return json.Marshal(node.Value)
	case json.Valid([]byte(node.Value)):
		return json.RawMessage(node.Value), nil
	}
	var scalar any
	if err := node.Decode(&scalar); err != nil {
		return nil, fmt.Errorf("line %d: %w", node.Line, err)
	}
	return json.Marshal(scalar)
}
