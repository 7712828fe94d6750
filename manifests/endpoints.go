package manifests

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"

	"podagent/internal/kinds"
	"podagent/internal/parse/document"
	"podagent/internal/parse/report"
)

// skipsEndpoints is true of endpoints that are not the agent's to keep: the registry has its own, and
// an export of those that a controller made would send traffic to pods that are long gone.
func (p *parser) skipsEndpoints(root *document.Node, row *kinds.Kind, isEarly bool) bool {
	if row != kinds.Endpoints && row != kinds.EndpointSlice {
		return false
	}
	makers := []string{kinds.EndpointsMaker, "endpointslice-controller.k8s.io", "endpointslicemirroring-controller.k8s.io"}
	return p.options.Cluster || isEarly ||
		slices.Contains(makers, textAt(root, "metadata", "labels", discoveryv1.LabelManagedBy)) ||
		textAt(root, "metadata", "labels", kinds.EndpointsManagedBy) != ""
}

// selectorless is a Service that selects no pods.
type selectorless struct {
	key   Key
	scope *report.Scope
}

// warnOfMissingSelectors passes over the Services whose endpoints the input declares.
func (p *parser) warnOfMissingSelectors() {
	listed := map[Key]bool{}
	for _, object := range p.objects {
		if name := kinds.ServiceOf(object.Other.Value); name != "" {
			listed[Key{KindService, object.Key().Namespace, name}] = true
		}
	}
	for _, service := range p.selectorless {
		if !listed[service.key] {
			service.scope.Warnf(report.At("spec", "selector"), "is missing, so the Service has no endpoints unless an Endpoints or an EndpointSlice lists them")
		}
	}
}
