package view

import (
	"testing"

	"podagent/internal/kinds"
)

func TestEveryDerivedKindIsMade(t *testing.T) {
	for _, kind := range kinds.All {
		if kind.Derived && derivers[kind] == nil {
			t.Errorf("%s is Derived, and is missing from derivers", kind.Kind)
		}
	}
}
