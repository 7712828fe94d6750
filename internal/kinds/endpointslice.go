package kinds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"podagent/internal/kinds/defaults"
	"podagent/internal/kinds/validate"
	"podagent/internal/parse/report"
)

var EndpointSlice = define(Kind{
	GroupVersionKind: discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice"),
	Plural:           "endpointslices",
	Columns:          "Name,AddressType,Ports,Endpoints,Age",
	Rules: validate.Rules{
		"EndpointSlice":      {validate.Works("apiVersion kind metadata addressType endpoints ports")},
		"Endpoint":           {validate.Works("addresses conditions hostname"), validate.Unused("targetRef deprecatedTopology nodeName zone hints")},
		"EndpointConditions": {validate.Works("ready"), validate.Unused("serving terminating")},
		"EndpointPort":       {validate.Works("name port protocol"), validate.Unused("appProtocol")},
	},
}, funcs[*discoveryv1.EndpointSlice]{
	setDefaults: defaultEndpointSlice,
	check:       checkEndpointSlice,
	cells:       endpointSliceCells,
	parts: func(s *discoveryv1.EndpointSlice) []string {
		return slices.Concat(numbered("endpoint", len(s.Endpoints)), numbered("port", len(s.Ports)), numbered("label", len(s.Labels)))
	},
})

func defaultEndpointSlice(slice *discoveryv1.EndpointSlice) {
	for i := range slice.Ports {
		defaults.Fill(&slice.Ports[i].Name, "")
		defaults.Fill(&slice.Ports[i].Protocol, corev1.ProtocolTCP)
	}
}

func checkEndpointSlice(slice *discoveryv1.EndpointSlice, v *validate.Validator) {
	v.Metadata(slice)
	if slice.Labels[discoveryv1.LabelServiceName] == "" {
		v.Warnf(report.At("metadata", "labels"), "lacks %s, so no Service leads to these endpoints", discoveryv1.LabelServiceName)
	}
	validate.OneOf(v, report.At("addressType"), slice.AddressType, discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6, discoveryv1.AddressTypeFQDN)
	if slice.AddressType == discoveryv1.AddressTypeIPv6 || slice.AddressType == discoveryv1.AddressTypeFQDN {
		v.Ignore(report.At("addressType"), validate.OnlyIPv4)
	}
	for i, endpoint := range slice.Endpoints {
		at := report.At("endpoints").Index(i)
		v.OptionalName(at.Key("hostname"), ptr.Deref(endpoint.Hostname, ""), validate.DNSLabel)
		switch addresses := at.Key("addresses"); {
		case len(endpoint.Addresses) == 0:
			v.Errorf(addresses, "must list an address")
		case slice.AddressType == discoveryv1.AddressTypeIPv4:
			if v.EndpointAddress(addresses.Index(0), endpoint.Addresses[0]); len(endpoint.Addresses) > 1 {
				v.Warnf(addresses.Index(1), "is not used, as in Kubernetes: give each address an entry of its own in endpoints")
			}
		}
	}
	v.EndpointPorts(report.At("ports"), PortsOf(slice))
	v.Support(slice)
}

// PortsOf words a slice's ports as an Endpoints does, with a zero for what is not set.
func PortsOf(slice *discoveryv1.EndpointSlice) (ports []corev1.EndpointPort) {
	for _, port := range slice.Ports {
		ports = append(ports, corev1.EndpointPort{
			Name: ptr.Deref(port.Name, ""), Port: ptr.Deref(port.Port, 0), Protocol: ptr.Deref(port.Protocol, ""), AppProtocol: port.AppProtocol,
		})
	}
	return ports
}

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
