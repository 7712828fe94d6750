package agent

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/admission"
	"podagent/agent/internal/pod/status"
	"podagent/agent/internal/reason"
	"podagent/agent/internal/store"
	"podagent/agent/source"
	"podagent/internal/cluster"
	"podagent/manifests"
)

// Census is what a cluster needs to know of this machine. What it points to is shared.
type Census struct {
	Version         string
	AllowPrivileged bool
	MaxPods         int
	Unhealthy       error

	// Read is set once etcd has been heard from, and Err while it cannot be used.
	Read bool
	Err  error
	// Listed holds the pods of the machine's list, by name, and those that are leaving it.
	Listed map[string]ListedPod
	// Others holds what takes room beside those and the registry's Services, and
	// OtherPods is what that counts for against MaxPods.
	Others    []*corev1.PodSpec
	OtherPods int
	// Unserved says, by name, why a Service of the registry takes no traffic from other machines.
	Unserved map[string]string
}

// ListedPod is how an entry of the machine's list stands.
type ListedPod struct {
	UID     types.UID
	Status  corev1.PodStatus
	Leaving bool
	// Refused says why the entry is not taken.
	Refused string
	// Unseen is set until the agent has looked at the pod. Its status then says nothing.
	Unseen bool
}

// Census is for an agent that has etcd among its sources. Changed tells when to take another.
func (a *Agent) Census() Census {
	census := Census{Version: a.config.Version, AllowPrivileged: a.config.AllowPrivileged, MaxPods: a.config.MaxPods, Listed: map[string]ListedPod{}}
	if a.node.HealthKnown() {
		census.Unhealthy = a.Healthy()
	}
	sources := a.sources.Load()
	reports, now := a.pods.Reports()
	shares, origins := sources.Shares(now), sources.Reports()
	census.Read, census.Err, census.OtherPods = shares.Read, shares.Err, shares.OtherPods

	for _, report := range reports {
		pod, leaving := report.Object, report.Object.DeletionTimestamp != nil
		fromList := shares.Listed[store.KeyOf(report.PodIdentity)] || leaving && report.Source == string(source.KindEtcd) && report.Owner == store.Key{}
		switch {
		case fromList:
			// Of pods in several namespaces, a stable choice keeps the status from flapping.
			if other, taken := census.Listed[report.Name]; !taken || report.UID < other.UID {
				unseen := report.Observation == status.NotYetObserved || report.Observation == status.Unreachable && census.Unhealthy == nil
				census.Listed[report.Name] = ListedPod{UID: report.UID, Status: pod.Status, Leaving: leaving, Unseen: unseen}
			}
		case pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed:
			census.Others = append(census.Others, &pod.Spec)
		}
	}
	for e := range now.OfKind(manifests.KindService) {
		if e.Peering == nil && len(e.Controller.Published) > 0 {
			census.Others = append(census.Others, specWith(e.Controller.Published))
		}
	}
	for _, origin := range origins {
		if entry := origin.Entry; entry.Name != "" && len(origin.Errors) > 0 {
			pod, runs := census.Listed[entry.Name]
			if !runs || entry.UID != "" && entry.UID != pod.UID {
				pod = ListedPod{UID: entry.UID, Status: corev1.PodStatus{Phase: corev1.PodPending}}
			}
			pod.Refused = origin.Errors[0].String()
			census.Listed[entry.Name] = pod
		}
	}
	census.Unserved = a.unserved(origins)
	return census
}

// specWith returns a spec that takes nothing but host ports.
func specWith(ports []container.PortMapping) *corev1.PodSpec {
	var holder corev1.Container
	for _, port := range ports {
		holder.Ports = append(holder.Ports, corev1.ContainerPort{HostIP: port.HostIP, HostPort: port.HostPort, ContainerPort: port.ContainerPort, Protocol: port.Protocol})
	}
	return &corev1.PodSpec{Containers: []corev1.Container{holder}}
}

// unserved leaves out what passes by itself, so that endpoints do not flap while its rules are written.
func (a *Agent) unserved(origins []admission.Report) map[string]string {
	unserved := map[string]string{}
	for _, origin := range origins {
		if id, isService := strings.CutPrefix(origin.Origin, cluster.ServicesPrefix); isService && len(origin.Errors) > 0 && len(origin.Objects) == 0 {
			unserved[id] = origin.Errors[0].Message
		}
	}
	for e := range a.pods.Snapshot().OfKind(manifests.KindService) {
		if e.Peering == nil {
			continue
		}
		if now, declared := a.waiter.Of(e.Key()); now.Failing && declared && a.Healthy() == nil {
			unserved[e.Name] = now.Message
		}
		for _, left := range e.Controller.Yielded {
			if slices.ContainsFunc(e.Peering, func(peer source.Peer) bool { return peer.Port == left.HostPort }) {
				unserved[e.Name] = fmt.Sprintf("the peer port %d is held by a pod or Service of this machine", left.HostPort)
			}
		}
	}
	return unserved
}

// Warn records a warning about the machine, as an event and in the log.
func (a *Agent) Warn(cause, message string) {
	a.events.Node().Warningf(reason.Reason(cause), "%s", message)
}
