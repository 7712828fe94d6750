package etcd

import (
	"strings"
	"testing"
)

func TestRefusedYAMLStallsOnlyItsEntry(t *testing.T) {
	for field, want := range map[string]string{
		"containers: [{name: c, image: !env IMAGE}]":  "cannot use this YAML tag",
		"!custom containers: []":                      "cannot use this YAML tag",
		"containers: [{name: c, image: {{ image }}}]": "a key must be text",
		"{{ more }}: fields":                          "a key must be text",
		"<<: text":                                    `"<<" merges only a map`,
	} {
		items := "- id: first\n  " + field + "\n- " + manifest("b") + "\n"
		for _, value := range []string{items, "kind: List\nitems:\n" + items, "id: first\n" + field + "\n---\n" + manifest("b")} {
			units, untold := newList().units([]byte(value))
			if got := summary(units); got != "#first=! #b=b" || untold != nil {
				t.Errorf("%q: got %q, untold %v", value, got, untold)
				continue
			}
			if result := units[0].Result; len(result.Errors) != 1 || !strings.HasPrefix(result.Errors[0].Message, want) || !result.MayDeclare("first") {
				t.Errorf("%q: got %v, want %s of an entry that may declare its pod", value, result.Errors, want)
			}
		}
	}
}

func TestAliasesReachAcrossAList(t *testing.T) {
	big := `{id: a, containers: [{name: c, image: app, command: [` + strings.Repeat("x,", 5000) + `]}]}`
	for value, want := range map[string]int{
		"&a " + manifest("a") + "\n---\n{<<: *a, id: b}\n":        2,
		"- &a " + big + strings.Repeat("\n- {<<: *a, id: b}", 30): 31,
	} {
		units, untold := newList().units([]byte(value))
		if got := summary(units); len(units) != want || strings.Contains(got, "!") || untold != nil {
			t.Errorf("got %q, untold %v; want %d valid entries", got, untold, want)
		}
	}
}
