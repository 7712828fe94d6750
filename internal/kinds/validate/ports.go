package validate

import (
	"cmp"
	"maps"
	"math"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/internal/parse/report"
)

// hostPort is a published port. Its address is "" for every address, and
// someAddress in the extra entry that any use of the number makes.
type hostPort struct {
	address  string
	number   int32
	protocol corev1.Protocol
}

const someAddress = "some"

// portNames are the names of one container's ports.
type portNames struct {
	entries map[string]*report.Path
	// incomplete is set when some name could not be read.
	incomplete bool
}

func (v *Validator) ports(ports []corev1.ContainerPort, list *report.Path, runsOnce bool) portNames {
	names := portNames{entries: map[string]*report.Path{}, incomplete: v.Failed(list)}
	for i, port := range ports {
		at := list.Index(i)
		names.incomplete = names.incomplete || v.Failed(at.Key("name"))
		if port.Name != "" {
			v.UniqueName(at, port.Name, Label, names.entries)
		}
		v.PortNumber(at.Key("containerPort"), port.ContainerPort)
		OneOf(v, at.Key("protocol"), port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)
		address := v.hostAddress(at.Key("hostIP"), port.HostIP)
		if port.HostPort == 0 {
			continue
		}
		if v.spec.HostNetwork && v.Failed(at.Key("containerPort")) {
			// The host port is most likely the default, copied from it.
			continue
		}
		v.PortNumber(at.Key("hostPort"), port.HostPort)
		switch {
		case v.spec.HostNetwork && port.HostPort != port.ContainerPort:
			v.Errorf(at.Key("hostPort"), "must equal containerPort with hostNetwork, where ports are not mapped")
		case runsOnce && !v.spec.HostNetwork:
			v.Warnf(at.Key("hostPort"), "ignored: an init container publishes no ports unless it is a sidecar")
		case !runsOnce && !v.Failed(at.Key("hostIP")) && !v.Failed(at.Key("protocol")):
			v.publish(at, hostPort{address, port.HostPort, port.Protocol})
		}
	}
	return names
}

func (v *Validator) PortNumber(path *report.Path, number int32) {
	if number == 0 {
		v.Errorf(path, "is required, from 1 to %d", math.MaxUint16)
	}
	v.Between(path, int64(number), 1, math.MaxUint16)
}

// hostAddress returns the address in one spelling, or "" for every address.
func (v *Validator) hostAddress(path *report.Path, text string) string {
	if text == "" {
		return ""
	}
	address := v.address(path, text)
	if address.Unmap() == netip.IPv4Unspecified() {
		return ""
	}
	return address.Unmap().String()
}

func (v *Validator) publish(at *report.Path, port hostPort) {
	rivals := []string{port.address, ""}
	if port.address == "" {
		rivals = []string{someAddress}
	}
	for _, address := range rivals {
		if first, found := v.hostPorts[hostPort{address, port.number, port.protocol}]; found {
			v.Errorf(at.Key("hostPort"), "%d/%s is already published by %s", port.number, port.protocol, v.Name(first))
			return
		}
	}
	v.firstHostPort = cmp.Or(v.firstHostPort, at)
	v.hostPorts[port] = at
	v.hostPorts[hostPort{someAddress, port.number, port.protocol}] = at
}

func (v *Validator) targetPort(path *report.Path, port intstr.IntOrString, names portNames) {
	if port.Type == intstr.Int {
		v.PortNumber(path, port.IntVal)
		return
	}
	if _, found := names.entries[port.StrVal]; !found && !names.incomplete {
		v.Errorf(path, "the container has no port named %s%s", report.Quote(port.StrVal), report.Suggest(port.StrVal, slices.Sorted(maps.Keys(names.entries))))
	}
}
