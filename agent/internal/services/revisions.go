package services

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// successorPatience is how long the pods that an edited Service wants may be declared after it.
const successorPatience = time.Minute

// maxSince bounds the revisions that are remembered after the one that served.
const maxSince = 8

// revision is the part of a Service that says where its traffic goes. The last
// that served is stored, and fills in while the declared one cannot serve yet.
type revision struct {
	Selector map[string]string    `json:"selector,omitempty"`
	Ports    []corev1.ServicePort `json:"ports,omitempty"`
	// Since holds those declared after it, newest first. A rollout may have stopped at any of them.
	Since []revision `json:"since,omitempty"`
}

func revisionOf(service *corev1.Service) revision {
	return revision{Selector: service.Spec.Selector, Ports: service.Spec.Ports}
}

func (r revision) matches(service *corev1.Service) bool {
	return r.Since == nil && maps.Equal(r.Selector, service.Spec.Selector) && equality.Semantic.DeepEqual(r.Ports, service.Spec.Ports)
}

// versions returns service as it has been since it last served, newest first.
func (r revision) versions(service *corev1.Service) (all []*corev1.Service) {
	for _, version := range slices.Concat(r.Since, []revision{r}) {
		was := *service
		was.Spec.Selector, was.Spec.Ports = version.Selector, version.Ports
		all = append(all, &was)
	}
	return all
}

// Earlier returns what a Service has been since it last served; nil unless it has been edited, and so needs its Successors.
func (v *View) Earlier(service *corev1.Service) []*corev1.Service {
	if served, known := v.served[keyOf(service.Namespace, service.Name)]; known && !served.matches(service) {
		return served.versions(service)
	}
	return nil
}

// choosePods sets the pods that get a Service's traffic, and ends its earlier
// revision once nothing needs that.
func (t *Table) choosePods(e *entry, all []Backend) {
	e.pods, e.earlier, e.standingIn = serving(e.Object, all), nil, false
	served, known := t.book.Served[e.key]
	if known && served.matches(e.Object) {
		e.awaitedUntil = time.Time{}
		return
	}
	if known && len(e.Object.Spec.Selector) > 0 {
		if e.awaitedUntil.IsZero() {
			e.awaitedUntil = time.Now().Add(successorPatience)
		}
		if len(served.Since) == 0 || !served.Since[0].matches(e.Object) {
			served.Since = slices.Concat([]revision{revisionOf(e.Object)}, served.Since[:min(len(served.Since), maxSince-1)])
			t.book.serve(e.key, served)
		}
		e.earlier = served.versions(e.Object)
		e.drained = e.earlier
		e.standingIn = len(e.pods) == 0 && (len(e.Successors) > 0 || e.EditWithheld)
		for _, version := range e.earlier {
			if e.standingIn && len(e.pods) == 0 {
				e.pods = serving(version, all)
			}
		}
		if e.needsEarlier() {
			return
		}
	}
	e.earlier, e.awaitedUntil = nil, time.Time{}
	t.book.serve(e.key, revisionOf(e.Object))
}

func (e *entry) needsEarlier() bool {
	redirected := func(pod Backend) bool {
		return slices.ContainsFunc(e.Object.Spec.Ports, func(port corev1.ServicePort) bool { return e.target(port, pod.Object) != targetPort(port, pod.Object) })
	}
	onTrial := slices.ContainsFunc(e.pods, func(pod Backend) bool { return pod.OnTrial })
	return e.standingIn || e.RollingOut || onTrial || slices.ContainsFunc(e.pods, redirected) || len(e.pods) == 0 && time.Now().Before(e.awaitedUntil)
}

// target is the pod's port for one of the Service's; zero if it has none. A pod
// from before the edit is reached where it was, if its successor has moved the port.
func (e *entry) target(port corev1.ServicePort, pod *corev1.Pod) uint16 {
	target := targetPort(port, pod)
	if e.earlier == nil {
		return target
	}
	selected := selects(e.Object, pod)
	if selected && (declares(pod, port) || !slices.ContainsFunc(e.Successors, func(next *corev1.Pod) bool { return declares(next, port) })) {
		return target
	}
	for _, version := range e.earlier {
		switch old, found := counterpart(version, port); {
		case !found || !selected && !selects(version, pod):
		case declares(pod, old):
			return targetPort(old, pod)
		case !selected:
			target = targetPort(old, pod)
		}
	}
	return target
}

func (e *entry) targets() map[types.UID][]uint16 {
	if e.earlier == nil {
		return nil
	}
	all := map[types.UID][]uint16{}
	for _, pod := range e.pods {
		for _, port := range e.Object.Spec.Ports {
			all[pod.UID] = append(all[pod.UID], e.target(port, pod.Object))
		}
	}
	return all
}

// counterpart finds a port in another version of its Service, by number or else by name.
func counterpart(version *corev1.Service, port corev1.ServicePort) (corev1.ServicePort, bool) {
	i := slices.IndexFunc(version.Spec.Ports, func(old corev1.ServicePort) bool { return samePort(old, port) })
	if i < 0 {
		i = slices.IndexFunc(version.Spec.Ports, func(old corev1.ServicePort) bool { return old.Name == port.Name && old.Protocol == port.Protocol })
	}
	if i < 0 {
		return port, false
	}
	return version.Spec.Ports[i], true
}

func samePort(a, b corev1.ServicePort) bool {
	return a.Port == b.Port && protocol(a.Protocol) == protocol(b.Protocol)
}

// declares reports whether a pod lists the port that a Service's leads to.
func declares(pod *corev1.Pod, port corev1.ServicePort) bool {
	target := targetPort(port, pod)
	if port.TargetPort.Type == intstr.String {
		return target != 0
	}
	return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(own corev1.ContainerPort) bool { return own.ContainerPort == int32(target) })
	})
}

// allRoutes has one for each declared port, in their order. The peer ports follow, and those that are still published.
func (e *entry) allRoutes(published []corev1.ServicePort) []Route {
	var all []Route
	for _, port := range e.Object.Spec.Ports {
		all = append(all, route(port, e.pods, e.target).with(e.Listed, port))
	}
	all = withPeers(all, e.Entry.Peering)
	for _, port := range published {
		if !slices.ContainsFunc(all, func(r Route) bool { return int32(r.Port) == port.Port && r.Protocol == protocol(port.Protocol) }) {
			all = append(all, route(port, e.pods, targetPort).with(e.Listed, port))
		}
	}
	return all
}
