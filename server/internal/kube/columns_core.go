package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

func serviceCells(s *corev1.Service) []string {
	var ports []string
	for _, port := range s.Spec.Ports {
		number := decimal(port.Port)
		if port.NodePort != 0 {
			number += ":" + decimal(port.NodePort)
		}
		ports = append(ports, number+"/"+string(cmp.Or(port.Protocol, corev1.ProtocolTCP)))
	}
	var addresses []string
	for _, ingress := range s.Status.LoadBalancer.Ingress {
		addresses = append(addresses, cmp.Or(ingress.IP, ingress.Hostname))
	}
	external := commaList(append(addresses, s.Spec.ExternalIPs...))
	switch {
	case s.Spec.Type == corev1.ServiceTypeExternalName:
		external = s.Spec.ExternalName
	case s.Spec.Type == corev1.ServiceTypeLoadBalancer && external == noValue:
		external = "<pending>"
	}
	return []string{
		s.Name, string(cmp.Or(s.Spec.Type, corev1.ServiceTypeClusterIP)), cmp.Or(s.Spec.ClusterIP, noValue), external, commaList(ports),
		ageOf(s.CreationTimestamp), labels.FormatLabels(s.Spec.Selector),
	}
}

func endpointSliceCells(s *discoveryv1.EndpointSlice) []string {
	var ports, addresses []string
	for _, port := range s.Ports {
		if port.Port != nil {
			ports = append(ports, decimal(*port.Port))
		}
	}
	for _, endpoint := range s.Endpoints {
		addresses = append(addresses, endpoint.Addresses...)
	}
	return []string{s.Name, string(s.AddressType), shortList(ports), shortList(addresses), ageOf(s.CreationTimestamp)}
}

func shortList(items []string) string {
	const most = 3
	if len(items) > most {
		return fmt.Sprintf("%s + %d more...", commaList(items[:most]), len(items)-most)
	}
	return cmp.Or(strings.Join(items, ","), unsetValue)
}

func configMapCells(c *corev1.ConfigMap) []string {
	return []string{c.Name, decimal(len(c.Data) + len(c.BinaryData)), ageOf(c.CreationTimestamp)}
}

func secretCells(s *corev1.Secret) []string {
	return []string{s.Name, string(cmp.Or(s.Type, corev1.SecretTypeOpaque)), decimal(len(s.Data)), ageOf(s.CreationTimestamp)}
}

func claimCells(c *corev1.PersistentVolumeClaim) []string {
	var capacity string
	if size, known := c.Status.Capacity[corev1.ResourceStorage]; known {
		capacity = size.String()
	}
	var modes []string
	short := strings.NewReplacer("ReadWriteOncePod", "RWOP", "ReadWriteOnce", "RWO", "ReadOnlyMany", "ROX", "ReadWriteMany", "RWX")
	for _, mode := range c.Status.AccessModes {
		modes = append(modes, short.Replace(string(mode)))
	}
	return []string{
		c.Name, string(c.Status.Phase), c.Spec.VolumeName, capacity, strings.Join(modes, ","), ptr.Deref(c.Spec.StorageClassName, ""),
		ptr.Deref(c.Spec.VolumeAttributesClassName, unsetValue), ageOf(c.CreationTimestamp), string(ptr.Deref(c.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)),
	}
}

func eventCells(e *corev1.Event) []string {
	about := strings.TrimSuffix(strings.ToLower(e.InvolvedObject.Kind)+"/"+e.InvolvedObject.Name, "/")
	source := strings.TrimSuffix(e.Source.Component+", "+e.Source.Host, ", ")
	return []string{
		ageOf(e.LastTimestamp), e.Type, e.Reason, about, e.InvolvedObject.FieldPath, source,
		strings.TrimSpace(e.Message), ageOf(e.FirstTimestamp), decimal(max(e.Count, 1)), e.Name,
	}
}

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

func namespaceCells(n *corev1.Namespace) []string {
	return []string{n.Name, string(n.Status.Phase), ageOf(n.CreationTimestamp)}
}
