package plan

import "slices"

// MayBegin reports whether next can be carried out beside the actions under
// way. order lists the pod's containers as declared.
func MayBegin(next Action, underWay []Action, order []string) bool {
	return !slices.ContainsFunc(underWay, func(current Action) bool { return blocks(current, next, order) })
}

func blocks(current, next Action, order []string) bool {
	switch {
	case current.ID != "" && current.ID == next.ID:
		return true
	case current.CleansUp():
		return false
	case next.CleansUp():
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
	return (current.Kind == Start || current.Kind == Create) && next.Kind == Start && slices.Index(order, current.Name) < slices.Index(order, next.Name)
}

// CleansUp reports whether the action deletes something that is already dead.
func (a Action) CleansUp() bool { return a.Kind == Remove || a.Kind == RemoveSandbox }
