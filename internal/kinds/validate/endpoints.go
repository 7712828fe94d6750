package validate

import (
	corev1 "k8s.io/api/core/v1"

	"podagent/internal/parse/report"
)

// OnlyIPv4 is why an endpoint of another family is ignored.
const OnlyIPv4 = "a Service leads only to IPv4 addresses"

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
		if port.Port == 0 {
			v.Warnf(at.Key("port"), "is missing, so no Service leads to this port")
		} else {
			v.PortNumber(at.Key("port"), port.Port)
		}
		if port.Protocol == corev1.ProtocolSCTP {
			v.Ignore(at.Key("protocol"), "a Service's ports are TCP or UDP")
		} else {
			OneOf(v, at.Key("protocol"), port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP)
		}
	}
}
