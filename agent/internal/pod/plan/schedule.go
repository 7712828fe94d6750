package plan

import (
	"slices"

	"podagent/agent/internal/pod/podspec"
)

// MayBegin reports whether next can be carried out beside the actions under way.
func MayBegin(next Action, underWay []Action, version *podspec.Version) bool {
	return !slices.ContainsFunc(underWay, func(current Action) bool { return blocks(current, next, version) })
}

func blocks(current, next Action, version *podspec.Version) bool {
	switch {
	case current.ID != "" && current.ID == next.ID:
		return true
	case current.Kind.CleansUp():
		return false
	case next.Kind.CleansUp():
		// Half-made things look like garbage, and a removal would slow a start.
		return true
	case current.Name == "" || next.Name == "":
		// A sandbox changes only while nothing else does.
		return true
	case current.Name == next.Name:
		return true
	}
	// Containers start in their declared order. Nothing waits for a
	// replacement's graceful stop.
	return (current.Kind == Start || current.Kind == Create) && next.Kind == Start && version.Position(current.Name) < version.Position(next.Name)
}

// CleansUp reports whether the step deletes something that is already dead.
func (k Kind) CleansUp() bool { return k == Remove || k == RemoveSandbox }
