package manifests

import (
	"bytes"
	"strings"

	"podagent/internal/common/brokenmanifest"
	"podagent/internal/parse/decode"
	"podagent/internal/parse/document"
	"podagent/internal/parse/report"
)

const kustomizeAdvice = "this is a kustomization, which the agent does not apply: keep it and its resources in another directory, " +
	"and save what `kubectl kustomize DIR` prints as a manifest"

// foreign reports a document that is meant for Compose or Kustomize, and whether it is one.
func (p *parser) foreign(scope *report.Scope) bool {
	root := scope.Root()
	if root.Kind != document.Map || root.Has("spec", "containers", "desiredState", "items") {
		return false
	}
	kind, hasKind := root.Field("kind")
	services, hasServices := root.Field("services")
	switch {
	case hasKind && kind.Value.Text == "Kustomization":
		decode.ReportRepeats(scope)
		p.skipped++
		scope.Warnf(report.At("kind"), "%s", kustomizeAdvice)
	case hasKind:
		return false
	case hasServices && services.Value.Kind == document.Map:
		scope.Errorf(nil, "this is a Compose file, which the agent does not run: convert it, as with `kompose convert`, and move the original out of the directory")
	case root.Has("resources", "bases", "configMapGenerator", "secretGenerator") || strings.HasPrefix(strings.ToLower(p.options.FileName), "kustomization."):
		scope.Errorf(nil, "%s", kustomizeAdvice)
	default:
		return false
	}
	p.foreigners++
	return true
}

// clues finds none in a file for another tool: it names the same things as a manifest, and no mending makes it one.
func (p *parser) clues(data []byte) *brokenmanifest.Clues {
	if p.foreigners > 0 && p.foreigners == p.documents {
		return &brokenmanifest.Clues{}
	}
	return brokenmanifest.Read(bytes.NewReader(data))
}
