package decode

import (
	"slices"
	"strings"

	"podagent/internal/spelling"
	"podagent/manifests/internal/document"
	"podagent/manifests/internal/report"
)

// restrictions are the names of fields without which a pod runs looser. The
// last row is what other tools call them.
var restrictions = []string{
	"readOnly", "recursiveReadOnly", "subPath", "subPathExpr", "sizeLimit", "defaultMode", "hostIP", "hostUsers",
	"resources", "limits", "memory", "cpu", "activeDeadlineSeconds", "runtimeClassName",
	"securityContext", "privileged", "capabilities", "drop", "runAsUser", "runAsGroup", "runAsNonRoot",
	"readOnlyRootFilesystem", "allowPrivilegeEscalation", "procMount", "seccompProfile", "appArmorProfile",
	"seLinuxOptions", "fsGroup", "supplementalGroups", "supplementalGroupsPolicy", "sysctls",
	"loadBalancerSourceRanges",
	"memLimit", "memoryLimit", "cpuLimit", "capDrop", "securityOpt", "readOnlyRootFS",
}

// HostIPAnnotation is a restriction too: without it a Service's ports are open on every address.
const HostIPAnnotation = "podagent/host-ip"

// otherNames are what people write for a field, from other tools or from a sibling type.
var otherNames = map[string]string{"name": "secretName", "secretName": "name", "environment": "env", "entrypoint": "command"}

func isRestriction(name string) bool {
	return slices.ContainsFunc(restrictions, func(restriction string) bool { return strings.EqualFold(restriction, name) })
}

// unknown reports a field that the map parent, at path, should not have.
func (w *walker) unknown(field document.Field, parent *document.Node, info *structInfo, path *report.Path) {
	if w.inSecret() && w.mayBeValue(field, path) {
		w.scope.WarnOnLine(field.Line, path, "unknown field, ignored; indent a Secret's keys under data or stringData")
		return
	}
	if w.mayBeValue(field, path) {
		w.scope.Warnf(path, `has an unknown field, which is ignored; put a space after each ":", and quote a value that contains ","`)
		return
	}
	advice, restricts := w.guess(field, info, path)
	if field.Key == HostIPAnnotation {
		advice, restricts = "; it belongs in metadata.annotations", true
	}
	switch {
	case restricts, field.Value.Has(HostIPAnnotation) && !field.Value.Anchored:
		w.scope.Errorf(path.Key(field.Key), "unknown field, refused because it looks like a restriction%s", advice)
	case info.choice && !hasChosen(parent, info):
		w.scope.Errorf(path.Key(field.Key), "unknown field, refused because the default would be used in its place%s", advice)
	default:
		w.scope.Warnf(path.Key(field.Key), "unknown field, ignored%s", advice)
	}
}

func hasChosen(node *document.Node, info *structInfo) bool {
	return slices.ContainsFunc(info.names, func(name string) bool {
		field, found := node.Field(name)
		return found && name != "name" && (field.Value.Kind != document.Null || field.Value.Blank())
	})
}

// guess says what was probably meant, and whether that is a restriction.
func (w *walker) guess(field document.Field, info *structInfo, path *report.Path) (advice string, restricts bool) {
	// "readOnly:true" in braces is one key.
	name, _, _ := strings.Cut(field.Key, ":")
	if strings.ContainsRune(name, '\u00a0') {
		return "; it has a no-break space in it, so type the line's indentation again", isRestriction(strings.TrimSpace(name))
	}
	if meant := otherNames[name]; slices.Contains(info.names, meant) {
		return "; did you mean " + report.Quote(meant) + "?", false
	}
	if sibling, found := spelling.Nearest(name, info.names); found {
		return "; did you mean " + report.Quote(sibling) + "?", isRestriction(sibling) || isRestriction(name)
	}
	if w.inConfig() && path == nil && w.home(name, path) == "" {
		return "; indent a ConfigMap's keys under data", false
	}
	restriction, restricts := spelling.Nearest(name, restrictions)
	if home := w.home(name, path); home != "" {
		// A name that is exact somewhere else is no slip for a restriction.
		return "; it belongs at " + home, restricts && (spelling.Fold(name) == spelling.Fold(restriction) || restriction == "resources")
	}
	if !restricts {
		restriction, restricts = heldRestriction(field)
	}
	if !restricts {
		return "", false
	}
	if home := w.home(restriction, path); home != "" {
		return "; did you mean " + home + "?", true
	}
	return "; this kind of manifest has no " + report.Quote(restriction), true
}

// heldRestriction finds a restriction directly inside an unknown field, unless
// the field is only there to be referred to by aliases.
func heldRestriction(field document.Field) (string, bool) {
	if field.Value.Anchored || strings.HasPrefix(field.Key, "x-") {
		return "", false
	}
	for _, child := range field.Value.Fields {
		if isRestriction(child.Key) && !child.Value.Anchored {
			return child.Key, true
		}
	}
	return "", false
}
