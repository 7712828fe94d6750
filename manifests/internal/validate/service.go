package validate

import (
	"net/netip"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/manifests/internal/report"
)

// Service reports every problem of a defaulted Service to scope.
func Service(service *corev1.Service, scope *report.Scope) {
	spec, path := &service.Spec, report.At("spec")
	v := validator{Scope: scope, service: spec}
	v.name(report.At("metadata", "name"), service.Name, dnsLabel)
	v.metadata(&service.ObjectMeta)
	if spec.Type == corev1.ServiceTypeExternalName {
		// What else it lacks is beside the point.
		v.refuse(path.Key("type"), noAliases)
		return
	}
	oneOf(&v, path.Key("type"), spec.Type, corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer)
	v.clusterIP(path.Key("clusterIP"))
	if len(spec.Selector) == 0 {
		v.Warnf(path.Key("selector"), "is missing, so the Service has no endpoints")
	}
	v.labels(path.Key("selector"), spec.Selector)
	if len(spec.Ports) == 0 && spec.ClusterIP != corev1.ClusterIPNone {
		v.Errorf(path.Key("ports"), "must list at least one port, unless clusterIP is None")
	}
	v.servicePorts(path.Key("ports"))
	v.support(reflect.ValueOf(service), nil)
}

func (v *validator) clusterIP(path *report.Path) {
	spec := v.service
	switch _, err := netip.ParseAddr(spec.ClusterIP); {
	case spec.ClusterIP == "":
	case err == nil:
		v.ignore(path, ownAddress)
	case spec.ClusterIP != corev1.ClusterIPNone:
		v.Errorf(path, "must be None or left out, not %s", report.Quote(spec.ClusterIP))
	case spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeLoadBalancer:
		v.Errorf(path, "cannot be None with type: %s", spec.Type)
	}
}

func (v *validator) servicePorts(list *report.Path) {
	spec := v.service
	names, inside, outside := map[string]*report.Path{}, map[hostPort]*report.Path{}, map[hostPort]*report.Path{}
	if spec.Type == corev1.ServiceTypeLoadBalancer {
		// Its ports are on the host, beside its node ports.
		outside = inside
	}
	for i, port := range spec.Ports {
		at := list.Index(i)
		if port.Name != "" {
			v.uniqueName(at, port.Name, label, names)
		} else if len(spec.Ports) > 1 {
			v.Errorf(at.Key("name"), "is required when a Service has several ports")
		}
		oneOf(v, at.Key("protocol"), port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP)
		v.uniquePort(at.Key("port"), hostPort{number: port.Port, protocol: port.Protocol}, inside)
		switch target := port.TargetPort; {
		case target.Type == intstr.String:
			v.name(at.Key("targetPort"), target.StrVal, label)
		case target.IntVal != 0 && target.IntVal != port.Port:
			v.portNumber(at.Key("targetPort"), target.IntVal)
		}
		switch {
		case port.NodePort == 0, port.NodePort == port.Port && spec.Type == corev1.ServiceTypeLoadBalancer:
		case spec.Type == corev1.ServiceTypeClusterIP:
			v.Errorf(at.Key("nodePort"), "needs type: NodePort or LoadBalancer")
		default:
			v.uniquePort(at.Key("nodePort"), hostPort{number: port.NodePort, protocol: port.Protocol}, outside)
		}
	}
}

func (v *validator) uniquePort(path *report.Path, port hostPort, taken map[hostPort]*report.Path) {
	v.portNumber(path, port.number)
	if first, found := taken[port]; found {
		v.Errorf(path, "%d/%s is already used by %s", port.number, report.Word(string(port.protocol)), v.Name(first))
		return
	}
	taken[port] = path
}
