package endpoints

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"podagent/agent/internal/services"
	"podagent/agent/internal/store"
	"podagent/internal/kinds"
	"podagent/manifests"
)

// The kinds that list a Service's addresses by hand.
var (
	kindEndpoints     = manifests.Kind(kinds.Endpoints.Kind)
	kindEndpointSlice = manifests.Kind(kinds.EndpointSlice.Kind)
)

// listedAddresses returns them by Service. As in Kubernetes, a selector overrules an Endpoints and adds to a slice.
func listedAddresses(now *store.Snapshot) map[store.Key][]services.Listed {
	listed := map[store.Key][]services.Listed{}
	serviceOf := func(e store.Entry) store.Key {
		return store.Key{Kind: manifests.KindService, Namespace: e.Namespace, Name: kinds.ServiceOf(e.Value())}
	}
	for e := range now.OfKind(kindEndpoints) {
		key := serviceOf(e)
		if service := now.Get(key).Service; service == nil || len(service.Spec.Selector) > 0 {
			continue
		}
		for _, slice := range services.Mirror(e.Value().(*corev1.Endpoints)) {
			listed[key] = append(listed[key], services.ListedIn(slice)...)
		}
	}
	for e := range now.OfKind(kindEndpointSlice) {
		key := serviceOf(e)
		listed[key] = append(listed[key], services.ListedIn(e.Value().(*discoveryv1.EndpointSlice))...)
	}
	return listed
}
