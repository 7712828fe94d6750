package decode

import (
	"slices"

	"podagent/internal/common/spelling"
	"podagent/internal/parse/document"
	"podagent/internal/parse/report"
)

// misnames returns the refusal of an unknown field without which the object
// would have another name or namespace, or another object would be lost.
func (w *walker) misnames(field document.Field, parent *document.Node, info *structInfo, path *report.Path) (string, bool) {
	root, name := w.scope.Root(), spelling.Fold(field.Key)
	_, isNamespace := spelling.Nearest(name, []string{"namespace"})
	isNamespace = isNamespace || name == "ns"
	switch {
	case field.Key == "kind" && parent.Has("apiVersion") && parent.Has("metadata"):
		return `starts another object inside this one; put "---" before it, and do not indent it`, true
	case path == nil && HasManifest(field) && root.Has("metadata") && root.Has("version", "id"):
		return LostSeparator, true
	case isNamespace && (!w.hasNamespace() || path.String() == "metadata"):
		const refusal = "unknown field, refused because the object would be in another namespace"
		switch home := w.home("namespace", nil); {
		case slices.Contains(info.names, "namespace") && len(path.Keys()) <= 1:
			return refusal + `; did you mean "namespace"?`, true
		case home != "":
			return refusal + "; it belongs at " + home, true
		}
		return refusal + `; this kind of manifest has no "namespace"`, true
	case path != nil && !slices.Contains(info.names, "id"), !slices.Contains(infoOf(w.root).names, "id"), root.Has("id"), parent.Has("id"):
		// Only an object of 2014 may go without a name, and is then named after its file or its position.
	case slices.Contains([]string{"id", "di", "name"}, name) && !root.Has("items"):
		return `unknown field, refused because the pod would get another name; did you mean "id"?`, true
	}
	return "", false
}

// LostSeparator is the error for a manifest of 2014 that has run into another object.
const LostSeparator = `belongs to another object; put "---" between documents`

// HasManifest is true of the field by which a pod of 2014 is known.
func HasManifest(field document.Field) bool {
	return field.Key == "containers" || field.Key == "desiredState"
}

func (w *walker) hasNamespace() bool {
	if slices.Contains(infoOf(w.root).names, "namespace") {
		return w.scope.Root().Has("namespace")
	}
	return w.scope.Root().At("metadata", "namespace") != nil
}
