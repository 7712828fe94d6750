package kinds

import discoveryv1 "k8s.io/api/discovery/v1"

var EndpointSlice = define(Kind{
	GroupVersionKind: discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice"),
	Plural:           "endpointslices",
	Derived:          true,
	Columns:          "Name,AddressType,Ports,Endpoints,Age",
}, funcs[*discoveryv1.EndpointSlice]{
	cells: endpointSliceCells,
})

func endpointSliceCells(s *discoveryv1.EndpointSlice) []string {
	var ports, addresses []string
	for _, port := range s.Ports {
		if port.Port != nil {
			ports = append(ports, decimal(*port.Port))
		}
	}
	for _, endpoint := range s.Endpoints {
		addresses = append(addresses, endpoint.Addresses...)
	}
	return []string{s.Name, string(s.AddressType), shortList(ports), shortList(addresses), ageOf(s.CreationTimestamp)}
}
