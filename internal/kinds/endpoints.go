package kinds

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/internal/kinds/validate"
	"podagent/internal/parse/report"
)

const (
	// EndpointsManagedBy is the label of an Endpoints that a controller keeps.
	EndpointsManagedBy = "endpoints.kubernetes.io/managed-by"
	// EndpointsMaker is the agent, in that label and in a slice's.
	EndpointsMaker = "podagent"
)

var Endpoints = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Endpoints"),
	Plural:           "endpoints",
	ShortNames:       []string{"ep"},
	Columns:          "Name,Endpoints,Age",
	Rules: validate.Rules{
		"Endpoints":       {validate.Works("apiVersion kind metadata subsets")},
		"EndpointSubset":  {validate.Works("addresses notReadyAddresses ports")},
		"EndpointAddress": {validate.Works("ip hostname"), validate.Unused("nodeName targetRef")},
		"EndpointPort":    {validate.Works("name port protocol"), validate.Unused("appProtocol")},
	},
}, funcs[*corev1.Endpoints]{
	setDefaults: defaultEndpoints,
	check:       checkEndpoints,
	cells:       endpointsCells,
	parts:       endpointsParts,
})

// ServiceOf returns the name of the Service whose endpoints an object lists, or "".
func ServiceOf(object metav1.Object) string {
	switch Of(object) {
	case Endpoints:
		return object.GetName()
	case EndpointSlice:
		return object.GetLabels()[discoveryv1.LabelServiceName]
	}
	return ""
}

// CountEndpoints returns how many pairs of an address and a port an object lists.
func CountEndpoints(object metav1.Object) (count int) {
	switch listing := object.(type) {
	case *corev1.Endpoints:
		for _, subset := range listing.Subsets {
			count += (len(subset.Addresses) + len(subset.NotReadyAddresses)) * max(len(subset.Ports), 1)
		}
	case *discoveryv1.EndpointSlice:
		count = len(listing.Endpoints) * max(len(listing.Ports), 1)
	}
	return count
}

func defaultEndpoints(endpoints *corev1.Endpoints) {
	for _, subset := range endpoints.Subsets {
		for i := range subset.Ports {
			subset.Ports[i].Protocol = cmp.Or(subset.Ports[i].Protocol, corev1.ProtocolTCP)
		}
	}
}

func checkEndpoints(endpoints *corev1.Endpoints, v *validate.Validator) {
	v.Metadata(endpoints)
	for i, subset := range endpoints.Subsets {
		at := report.At("subsets").Index(i)
		checkAddresses := func(list *report.Path, addresses []corev1.EndpointAddress) {
			for j, address := range addresses {
				v.EndpointAddress(list.Index(j).Key("ip"), address.IP)
				v.OptionalName(list.Index(j).Key("hostname"), address.Hostname, validate.DNSLabel)
			}
		}
		checkAddresses(at.Key("addresses"), subset.Addresses)
		checkAddresses(at.Key("notReadyAddresses"), subset.NotReadyAddresses)
		v.EndpointPorts(at.Key("ports"), subset.Ports)
	}
	v.Support(endpoints)
}

// endpointsParts only numbers them, since an address that is changed cannot be told from another.
func endpointsParts(endpoints *corev1.Endpoints) []string {
	var addresses, ports int
	for _, subset := range endpoints.Subsets {
		addresses, ports = addresses+len(subset.Addresses)+len(subset.NotReadyAddresses), ports+len(subset.Ports)
	}
	return slices.Concat(numbered("address", addresses), numbered("port", ports))
}

func endpointsCells(e *corev1.Endpoints) []string {
	var all []string
	for _, subset := range e.Subsets {
		for _, address := range subset.Addresses {
			if len(subset.Ports) == 0 {
				all = append(all, address.IP)
			}
			for _, port := range subset.Ports {
				all = append(all, address.IP+":"+decimal(port.Port))
			}
		}
	}
	if len(all) == 0 {
		return []string{e.Name, noValue, ageOf(e.CreationTimestamp)}
	}
	return []string{e.Name, shortList(all), ageOf(e.CreationTimestamp)}
}
