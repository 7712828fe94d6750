package cluster

import (
	"fmt"
	"testing"
)

func TestSplit(t *testing.T) {
	// Each entry is given as JSON, alone, and whether it is a whole document.
	for value, want := range map[string]string{
		`[{"a":  1.10}, 7]`:                   `{"a":  1.10} [{"a":  1.10}] false;7 [7] false;`,
		`{"kind": "L", "items": [{"a": 1}]}`:  `{"a": 1} {"items":[{"a": 1}],"kind":"L"} false;`,
		` {"a": 1} `:                          `{"a": 1} [{"a": 1}] true;`,
		`{"items": 3}`:                        `{"items":3} [{"items":3}] true;`,
		`{"items": null}`:                     ``,
		"a: 1.10\n---\n- [0644, yes, '1', ~]": `{"a":1.10} [{"a":1.10}] true;["0644","yes","1",null] [["0644","yes","1",null]] false;`,
		"- &a {b: c}\n- {<<: *a, d: e}":       `{"b":"c"} [{"b":"c"}] false;{"d":"e","b":"c"} [{"d":"e","b":"c"}] false;`,
		"kind: L\nitems:\n- never:\n  a: b":   `{"never":null,"a":"b"} {"kind":"L","items":[{"never":,"a":"b"}]} false;`,
		"items:":                              `{"items":null} [{"items":}] true;`,
		"items: null":                         ``,
		"a: b\n---\nc: 'd":                    `line 3: cannot parse YAML: a quote is never closed`,
	} {
		entries, err := Split([]byte(value))
		got := ""
		for _, e := range entries {
			got += fmt.Sprintf("%s %s %t;", e.JSON, e.Alone, e.Whole)
		}
		if err != nil {
			got += err.Error()
		}
		if got != want {
			t.Errorf("%q\ngot  %s\nwant %s", value, got, want)
		}
	}
}
