package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/podspec"
	"podagent/agent/source"
	"podagent/manifests"
)

// putFrom is put for a unit's object. A change of peering alone is no edit of the object.
func (s *state) putFrom(u *unit, object manifests.Object) {
	s.put(u.kind, u.Origin, object, nil)
	var peering source.Peering
	if u.Peering != nil {
		peering = *u.Peering
	}
	same := func(a, b source.Peer) bool { return a.Port == b.Port && slices.Equal(a.Remote, b.Remote) }
	if e := s.get(object.Key()); !slices.EqualFunc(e.Peering, peering, same) {
		e.Peering = peering
		s.set(e)
	}
}

// Peering returns what joins one of Services to other machines, and the host ports that it leaves to others.
func (c *Catalog) Peering(service *corev1.Service) (peering source.Peering, unpublished []corev1.ContainerPort) {
	e := c.get(manifests.Object{Service: service}.Key())
	for _, left := range e.yielded {
		unpublished = append(unpublished, left.port)
	}
	return e.Peering, unpublished
}

// peerPorts are open on every address, whatever the Service's type.
func peerPorts(e entry) []corev1.ContainerPort {
	var published []corev1.ContainerPort
	for i, port := range e.Service.Spec.Ports {
		if i < len(e.Peering) && e.Peering[i].Port != 0 {
			published = append(published, corev1.ContainerPort{HostPort: e.Peering[i].Port, ContainerPort: e.Peering[i].Port, Protocol: port.Protocol})
		}
	}
	return published
}

// rival is a host port of a pod or of a Service that is this machine's alone.
type rival struct {
	port   container.PortMapping
	holder Key
}

// rivals are sorted, so that a warning names the same one each time.
func (c *Catalog) rivals() []rival {
	var all []rival
	for key, e := range c.all() {
		switch {
		case e.Pod != nil && !podspec.IsGateway(e.Name):
			for _, port := range podspec.HostPorts(e.Pod) {
				all = append(all, rival{port, key})
			}
		case e.Service != nil && e.Peering == nil:
			for _, port := range publishedPorts(e.filled) {
				all = append(all, rival{mappingOf(port), key})
			}
		}
	}
	slices.SortFunc(all, func(a, b rival) int { return compareKeys(a.holder, b.holder) })
	return all
}

func mappingOf(port corev1.ContainerPort) container.PortMapping {
	return container.PortMapping{HostIP: port.HostIP, HostPort: port.HostPort, ContainerPort: port.ContainerPort, Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP)}
}

// yield is a host port that a Service of the registry leaves to a rival.
type yield struct {
	port corev1.ContainerPort
	to   Key
}

func (y yield) String() string {
	return fmt.Sprintf("host port %d/%s is not published on this machine, because %s has it: give one of them another port",
		y.port.HostPort, strings.ToLower(string(y.port.Protocol)), describe(y.to))
}

// giveWay lets the rivals win. Such a Service is on every machine, so a pod could go nowhere else.
func giveWay(wanted []corev1.ContainerPort, rivals []rival) (kept []corev1.ContainerPort, yielded []yield) {
	for _, port := range wanted {
		if i := slices.IndexFunc(rivals, func(r rival) bool { return r.port.Overlaps(mappingOf(port)) }); i >= 0 {
			yielded = append(yielded, yield{port, rivals[i].holder})
		} else {
			kept = append(kept, port)
		}
	}
	return kept, yielded
}
