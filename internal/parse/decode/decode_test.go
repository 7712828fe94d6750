package decode_test

import (
	"reflect"
	"testing"

	"podagent/internal/kinds"
	"podagent/internal/parse/decode"
)

func TestEveryTypeOfEveryKindCanBeRead(t *testing.T) {
	seen := map[reflect.Type]bool{}
	var visit func(kind string, at reflect.Type)
	visit = func(kind string, at reflect.Type) {
		if seen[at] {
			return
		}
		seen[at] = true
		inner, readable := decode.Inner(at)
		if !readable {
			t.Errorf("a %s holds a %s, which scalarOf must learn to read", kind, at)
		}
		for _, next := range inner {
			visit(kind, next)
		}
	}
	for _, kind := range kinds.All {
		if !kind.Derived {
			visit(kind.Kind, kind.Type)
		}
	}
}
