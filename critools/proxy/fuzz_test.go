package proxy

import (
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func FuzzAcceptedRulesCanHit(f *testing.F) {
	f.Add("rules:\n- &a {method: 'Run*', error: NOT_FOUND, message: m, count: 2}\n- *a\n- {method: '*', delay: 1s, probability: 0.5, seed: 1}\n")
	f.Add("rules: [{method: Version, hang: true, loseReply: false}]")
	f.Add("---\n")
	f.Fuzz(func(t *testing.T, text string) {
		set, err := parseRules("rules.yaml", []byte(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "rules.yaml:") {
				t.Fatalf("the error names no file: %v", err)
			}
			return
		}
		var library struct{ Rules []yaml.Node }
		if yaml.Unmarshal([]byte(text), &library) == nil && len(library.Rules) != len(set.rules) {
			t.Fatalf("got %d of %d rules", len(set.rules), len(library.Rules))
		}
		for _, r := range set.rules {
			hits := slices.ContainsFunc(Methods(), func(method string) bool { return matches(r.pattern, method) })
			if !hits || r.fault == (Fault{}) || r.fault.Delay < 0 || r.probability < 0 || r.probability > 1 {
				t.Fatalf("accepted %+v", r)
			}
		}
	})
}
