package validate

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

// TestManualAgrees holds the table in docs/fields.md to the API types and to the
// rules. A type that occurs in several places needs its rows in only one.
func TestManualAgrees(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/fields.md")
	if err != nil {
		t.Fatal(err)
	}
	words := map[verdict]string{honoured: "honoured", harmless: "harmless", unused: "harmless", pending: "refused", refused: "refused"}
	types := allTypes()
	listed := map[string]bool{}
	for line := range strings.Lines(string(manual)) {
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		cells := strings.Split(strings.NewReplacer("`", "", "[]", "", " ", "").Replace(line), "|")
		place, names, stated := cells[1], cells[2], cells[3]
		// A place that does not start with a kind is in a Pod.
		owner, steps := types["Pod"], strings.Split(place, ".")
		if kind, found := types[steps[0]]; found {
			owner, steps = kind, steps[1:]
		}
		for _, step := range steps {
			inner, found := jsonFields(owner)[step]
			if !found {
				t.Fatalf("the table has the place %s, which does not exist", place)
			}
			owner = element(inner)
		}
		for name := range strings.SplitSeq(names, ",") {
			listed[owner.Name()+"."+name] = true
			if rule, _ := ruleFor(owner, name); words[rule.verdict] != stated {
				t.Errorf("the table calls %s.%s %q, and the rules %q", place, name, stated, words[rule.verdict])
			}
		}
	}
	inSpecs := map[string]reflect.Type{}
	for _, kind := range kinds {
		if spec, found := jsonFields(kind)["spec"]; found {
			reachable(spec, inSpecs)
		}
	}
	// docs/manifests.md covers these.
	for typeName := range reachable(types["PersistentVolumeClaim"], map[string]reflect.Type{}) {
		delete(inSpecs, typeName)
	}
	for typeName, owner := range inSpecs {
		for name := range jsonFields(owner) {
			if !listed[typeName+"."+name] {
				t.Errorf("the table lacks %s.%s", typeName, name)
			}
		}
	}
}
