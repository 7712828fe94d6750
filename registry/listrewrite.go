package registry

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"podagent/internal/cluster"
	"podagent/manifests"
)

// splitList returns the entries of a list that can be written back as a JSON array.
func splitList(value []byte) ([]cluster.Entry, error) {
	var envelope struct {
		Kind  string
		Items json.RawMessage
	}
	// Such an envelope adds nothing to its items, so it is dropped even if an agent would refuse it.
	if json.Unmarshal(value, &envelope) == nil && bytes.HasPrefix(envelope.Items, []byte("[")) && slices.Contains([]string{"", "List", "ContainerManifestList"}, envelope.Kind) {
		value = envelope.Items
	}
	entries, err := cluster.Split(value)
	if len(entries) == 1 && entries[0].Whole && json.Unmarshal(entries[0].JSON, &envelope) == nil && string(envelope.Items) == "null" {
		// An agent takes a blank "items:" for a list that was cut short, but it has no entry to lose.
		return nil, err
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		err = checkRewritable(entries[i])
	}
	return entries, err
}

// checkRewritable fails if an agent would read the entry otherwise once the list is written back as a JSON array.
func checkRewritable(e cluster.Entry) error {
	if e.Whole {
		var object struct{ Items, Containers, DesiredState, Spec json.RawMessage }
		switch {
		case json.Unmarshal(e.JSON, &object) != nil:
			return errors.New("it is neither a list nor a manifest")
		case object.Items != nil:
			return errors.New("its items are no list")
		case object.Containers == nil && object.DesiredState == nil && object.Spec == nil && len(parse(e.JSON).Objects) == 0:
			return errors.New("it has neither items nor containers")
		}
	}
	switch array := slices.Concat([]byte("["), e.JSON, []byte("]")); {
	case bytes.Equal(array, e.Alone) || slices.EqualFunc(parse(array).Objects, parse(e.Alone).Objects, sameObject):
		return nil
	case json.Valid(e.Alone):
		return errors.New("its items need a kind and an apiVersion of their own")
	}
	return errors.New("its YAML would mean something else as JSON")
}

func sameObject(a, b manifests.Object) bool {
	a.Line = b.Line
	return equality.Semantic.DeepEqual(a, b)
}
