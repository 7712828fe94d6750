package validate

import (
	"os"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// TestManualAgrees holds the table in docs/fields.md to the API types and to the
// rules. A type that occurs in several places needs its rows in only one.
func TestManualAgrees(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/fields.md")
	if err != nil {
		t.Fatal(err)
	}
	words := map[verdict]string{honoured: "honoured", harmless: "harmless", pending: "refused", refused: "refused"}
	spec := reflect.TypeFor[corev1.PodSpec]()
	listed := map[string]bool{}
	for line := range strings.Lines(string(manual)) {
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		cells := strings.Split(strings.NewReplacer("`", "", "[]", "", " ", "").Replace(line), "|")
		place, names, stated := cells[1], cells[2], cells[3]
		owner := reflect.TypeFor[corev1.Pod]()
		for step := range strings.SplitSeq(place, ".") {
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
	for typeName, owner := range reachable(spec, map[string]reflect.Type{}) {
		for name := range jsonFields(owner) {
			if !listed[typeName+"."+name] {
				t.Errorf("the table lacks %s.%s", typeName, name)
			}
		}
	}
}
