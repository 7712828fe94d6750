package kinds

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
)

var Node = define(Kind{
	GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Node"),
	Plural:           "nodes",
	ShortNames:       []string{"no"},
	ClusterScoped:    true,
	Derived:          true,
	Columns:          "Name,Status,Roles,Age,Version,+Internal-IP,+External-IP,+OS-Image,+Kernel-Version,+Container-Runtime",
}, funcs[*corev1.Node]{
	cells: nodeCells,
	fields: func(node *corev1.Node) fields.Set {
		return fields.Set{"spec.unschedulable": strconv.FormatBool(node.Spec.Unschedulable)}
	},
})

func nodeCells(node *corev1.Node) []string {
	state := "Unknown"
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			if state = "NotReady"; condition.Status == corev1.ConditionTrue {
				state = "Ready"
			}
		}
	}
	var roles []string
	for label := range node.Labels {
		if role, ok := strings.CutPrefix(label, "node-role.kubernetes.io/"); ok {
			roles = append(roles, role)
		}
	}
	slices.Sort(roles)
	info := node.Status.NodeInfo
	return []string{
		node.Name, state, commaList(roles), ageOf(node.CreationTimestamp), info.KubeletVersion,
		nodeAddress(node, corev1.NodeInternalIP), nodeAddress(node, corev1.NodeExternalIP),
		cmp.Or(info.OSImage, unknownValue), cmp.Or(info.KernelVersion, unknownValue), cmp.Or(info.ContainerRuntimeVersion, unknownValue),
	}
}

func nodeAddress(node *corev1.Node, kind corev1.NodeAddressType) string {
	for _, address := range node.Status.Addresses {
		if address.Type == kind {
			return address.Address
		}
	}
	return noValue
}
