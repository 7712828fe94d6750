package view

import (
	"runtime"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/store"
	"podagent/manifests"
)

// Host is the machine's identity.
type Host struct {
	Name, IP string
	UID      types.UID
	Created  time.Time
}

// Machine is what only the node shows.
type Machine struct {
	Info   corev1.NodeSystemInfo
	Cores  int
	Memory uint64
	// MaxPods is zero for no bound.
	MaxPods int
	// Unhealthy says why the agent cannot work, and Since when that last changed.
	Unhealthy error
	Since     time.Time
}

func (w *World) nodes() []Object {
	machine := w.Machine()
	machine.Info.OperatingSystem, machine.Info.Architecture = runtime.GOOS, runtime.GOARCH
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(machine.Cores), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(machine.Memory), resource.BinarySI),
	}
	if machine.MaxPods > 0 {
		capacity[corev1.ResourcePods] = *resource.NewQuantity(int64(machine.MaxPods), resource.DecimalSI)
	}
	since := metav1.NewTime(machine.Since)
	ready := corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "AgentReady", Message: "the container runtime answers",
		LastHeartbeatTime: since, LastTransitionTime: since,
	}
	if machine.Unhealthy != nil {
		ready.Status, ready.Reason, ready.Message = corev1.ConditionFalse, "AgentNotReady", machine.Unhealthy.Error()
	}
	var addresses []corev1.NodeAddress
	if w.Host.IP != "" {
		addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: w.Host.IP}}
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: w.Host.Name, Generation: 1,
			Labels: map[string]string{corev1.LabelHostname: w.Host.Name, corev1.LabelOSStable: runtime.GOOS, corev1.LabelArchStable: runtime.GOARCH},
		},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity, Conditions: []corev1.NodeCondition{ready}, NodeInfo: machine.Info,
			Addresses: append(addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: w.Host.Name}),
		},
	}
	identify(node, KindNode, w.Host.UID, w.Host.Created)
	return []Object{{Value: node}}
}

// events names each event's object by UID, by which kubectl describe finds them.
func (w *World) events() []Object {
	recorded := w.Events()
	all := make([]Object, len(recorded))
	for i := range recorded {
		event := &recorded[i]
		about := &event.InvolvedObject
		declared := w.Store.Get(store.Key{Kind: manifests.Kind(about.Kind), Namespace: about.Namespace, Name: about.Name})
		switch {
		case about.Kind == string(KindNode):
			about.UID = w.Host.UID
		case about.UID == "" && declared.Exists() && !event.LastTimestamp.Time.Before(declared.Created):
			about.UID = declared.UID
		}
		event.ReportingController, event.ReportingInstance = event.Source.Component, event.Source.Host
		identify(event, KindEvent, store.DerivedUID(string(w.Host.UID), "event/"+event.Name), event.CreationTimestamp.Time)
		all[i] = Object{Value: event}
	}
	return all
}
