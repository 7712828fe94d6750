package validate

import (
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/parse/report"
)

// OnlyIPv4 is why an endpoint of another family is ignored.
const OnlyIPv4 = "a Service leads only to IPv4 addresses"

// mostEndpoints bounds the rules that one object can ask for.
const mostEndpoints = 1000

// EndpointAddress checks an address that a Service is to lead to.
func (v *Validator) EndpointAddress(path *report.Path, text string) {
	switch address := v.address(path, text); {
	case !address.IsValid():
	case !address.IsGlobalUnicast():
		v.Errorf(path, "%s is a loopback, link-local, multicast or unspecified address; for a server on this machine, give the address of one of its interfaces", address)
	case !address.Is4():
		v.Ignore(path, OnlyIPv4)
	}
}

// EndpointPorts checks the defaulted ports of endpoints, which a Service's find by name.
func (v *Validator) EndpointPorts(list *report.Path, ports []corev1.EndpointPort) {
	names := map[string]*report.Path{}
	for i, port := range ports {
		at := list.Index(i)
		if port.Name != "" {
			v.UniqueName(at, port.Name, Label, names)
		} else if len(ports) > 1 {
			v.Errorf(at.Key("name"), "is required when there are several ports")
		}
		v.PortNumber(at.Key("port"), port.Port)
		OneOf(v, at.Key("protocol"), port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP)
	}
}

// EndpointCount checks how many pairs of an address and a port an object has.
func (v *Validator) EndpointCount(path *report.Path, count int) {
	if count > mostEndpoints {
		v.Errorf(path, "has %d pairs of an address and a port, and may have %d", count, mostEndpoints)
	}
}
