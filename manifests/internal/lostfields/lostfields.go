// Package lostfields compares an object with the version of it that is in force, to
// find the fields that an edit would lose to a slip.
package lostfields

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/internal/common/spelling"
	"podagent/internal/parse/document"
	"podagent/internal/parse/report"
)

// losses indexes the parts that are in force and that an edit leaves out.
type losses struct {
	scope *report.Scope
	// byName has each under its own key, and byInner under the keys within it. Both are folded.
	byName, byInner   map[string]report.Absence
	byParent, byValue map[string]report.Absence
	// byPlace has each under its parent and its key.
	byPlace map[[2]string]report.Absence
	// values has that of each by its name, if it is a single value.
	values map[string]string
}

// Fields reports each unknown field of scope's object that takes the place of
// a field of before. One that was there already must bear that field's name, or
// nearly so: a harmless one must not stand in the way of every removal.
func Fields(scope *report.Scope, before, after metav1.Object, wasThere func(name string) bool) (errors []report.Entry) {
	lost := losses{
		scope: scope, byName: map[string]report.Absence{}, byInner: map[string]report.Absence{},
		byParent: map[string]report.Absence{}, byValue: map[string]report.Absence{}, byPlace: map[[2]string]report.Absence{},
		values: map[string]string{},
	}
	lost.compare(tree(before), tree(after), nil)
	for _, field := range scope.Unknown() {
		what := "unknown field"
		gone, found := lost.named(field)
		switch {
		case field.Swallowed:
			what, gone = "misplaced field", lost.byPlace[[2]string{field.Parent, field.Key}]
			found = gone.Name != "" && lost.values[gone.Name] == field.Value.Text
		case !found && !wasThere(field.Name) && !field.Value.Anchored:
			gone, found = lost.near(field)
		}
		if !found {
			continue
		}
		advice := field.Advice
		if advice == "" && !gone.Item && gone.Parent == field.Parent {
			advice = report.DidYouMean(gone.Keys[0])
		}
		message := fmt.Sprintf("%s, refused because %s is in force and would be lost%s", what, gone.Name, cmp.Or(advice, "; check its name and indentation"))
		errors = append(errors, report.Entry{Line: field.Line, Field: field.Name, Message: message})
	}
	return errors
}

func (l *losses) named(field report.Unknown) (report.Absence, bool) {
	if gone, found := l.byPlace[[2]string{field.Parent, field.Meant}]; found {
		return gone, true
	}
	gone, found := l.byName[spelling.Fold(field.Key)]
	return gone, found && !field.Value.Anchored
}

// near finds a loss that has the field's value, has or is had by it, or stood beside it.
func (l *losses) near(field report.Unknown) (report.Absence, bool) {
	if gone, found := l.byValue[field.Value.Text]; found && field.Value.Kind == document.Scalar {
		return gone, true
	}
	for _, child := range field.Value.Fields {
		if gone, found := l.byName[spelling.Fold(child.Key)]; found {
			return gone, true
		}
	}
	if gone, found := l.byParent[field.Parent]; found {
		return gone, true
	}
	gone, found := l.byInner[spelling.Fold(field.Key)]
	if !found {
		gone, found = l.byName[spelling.Fold(field.Meant)]
	}
	return gone, found
}

// tree is an object as encoding/json decodes what has no type.
func tree(object metav1.Object) (root any) {
	// API types always encode, and what was just encoded always decodes.
	encoded, _ := json.Marshal(object)
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	_ = decoder.Decode(&root)
	return root
}

// compare takes after, which may be nil, from path in the edited object.
func (l *losses) compare(before, after any, path *report.Path) {
	switch before := before.(type) {
	case nil:
	case map[string]any:
		members, present := after.(map[string]any)
		if len(before) == 0 && !present {
			l.add(path, "")
		}
		for _, key := range slices.Sorted(maps.Keys(before)) {
			l.compare(before[key], members[key], path.Key(key))
		}
	case []any:
		items, _ := after.([]any)
		l.compareItems(before, items, path)
	default:
		if before != after {
			l.add(path, fmt.Sprint(before))
		}
	}
}

// compareItems pairs items by their names, and the rest by their positions.
func (l *losses) compareItems(before, after []any, path *report.Path) {
	positions, kept := map[string]int{}, map[string]bool{}
	for i, item := range after {
		positions[nameOf(item)] = i
	}
	for _, item := range before {
		kept[nameOf(item)] = true
	}
	delete(positions, "")
	delete(kept, "")
	for i, item := range before {
		_, isMap := item.(map[string]any)
		switch moved, found := positions[nameOf(item)]; {
		case !isMap && len(after) > 0:
		case i < len(after) && (nameOf(after[i]) == nameOf(item) || !found && !kept[nameOf(after[i])]):
			l.compare(item, after[i], path.Index(i))
		case found:
			l.compare(item, after[moved], path.Index(moved))
		default:
			l.compare(item, nil, path.Index(len(after)))
		}
	}
}

func nameOf(item any) string {
	members, _ := item.(map[string]any)
	name, _ := members["name"].(string)
	return name
}

// add takes a value that has changed, which is lost unless the edit states the new one.
func (l *losses) add(path *report.Path, value string) {
	gone, absent := l.scope.Absent(path)
	if !absent {
		return
	}
	if gone.Item {
		gone.Name = "an entry of " + gone.Parent
	} else {
		l.byName[spelling.Fold(gone.Keys[0])], l.byPlace[[2]string{gone.Parent, gone.Keys[0]}], l.byParent[gone.Parent] = gone, gone, gone
	}
	for _, key := range gone.Keys {
		l.byInner[spelling.Fold(key)] = gone
	}
	if len(gone.Keys) == 1 && value != "" {
		l.byValue[value], l.values[gone.Name] = gone, value
	}
}
