package podspec

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzExpandAgreesWithItsGrammar(f *testing.F) {
	f.Add("a$(A)$$(A)$$$(A)$(B)$($(A))$x$(", "$(A)")
	f.Add("$(A$$)$()$", "")
	grammar := regexp.MustCompile(`\$\$|\$\([^)]*\)`)
	f.Fuzz(func(t *testing.T, text, value string) {
		env := environment{"A": value}
		want := grammar.ReplaceAllStringFunc(text, func(match string) string {
			switch match {
			case "$$":
				return "$"
			case "$(A)":
				return value
			}
			return match
		})
		got := env.expand(text)
		if len(want) <= expansionLimit && got != want || len(got) > expansionLimit+len(text)+len(value) {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := env.expand(strings.ReplaceAll(text, "$", "$$")); len(text) <= expansionLimit && got != text {
			t.Errorf("escaped, %q becomes %q", text, got)
		}
	})
}
