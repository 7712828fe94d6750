package manifests

import (
	"slices"
	"strings"

	"podagent/manifests/internal/document"
)

const (
	kindPod          = "Pod"
	kindConfigMap    = "ConfigMap"
	kindSecret       = "Secret"
	kindClaim        = "PersistentVolumeClaim"
	kindManifest     = "ContainerManifest"
	kindList         = "List"
	kindPodList      = "PodList"
	kindManifestList = "ContainerManifestList"
	kindController   = "ReplicationController"
	kindService      = "Service"
	kindDeployment   = "Deployment"
	kindReplicaSet   = "ReplicaSet"
	kindDaemonSet    = "DaemonSet"
	kindStatefulSet  = "StatefulSet"
	kindJob          = "Job"
	kindCronJob      = "CronJob"
)

// keptKinds are those of an Object.
var keptKinds = []string{
	kindPod, kindConfigMap, kindSecret, kindClaim, kindService,
	kindDeployment, kindReplicaSet, kindController, kindDaemonSet, kindStatefulSet, kindJob, kindCronJob,
}

// skippedKinds run nothing by themselves.
var skippedKinds = []string{
	"Endpoints", "EndpointSlice", "Ingress", "IngressClass", "NetworkPolicy", "Gateway", "GatewayClass", "HTTPRoute",
	"PersistentVolume", "StorageClass", "CSIDriver", "VolumeSnapshot",
	"ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "CertificateSigningRequest",
	"Namespace", "Node", "Minion", "Binding", "Event", "Lease", "PodTemplate", "ControllerRevision",
	"LimitRange", "ResourceQuota", "PriorityClass", "RuntimeClass", "PodDisruptionBudget", "PodSecurityPolicy",
	"HorizontalPodAutoscaler", "VerticalPodAutoscaler", "CustomResourceDefinition", "APIService",
	"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
	"ServiceMonitor", "PodMonitor", "PrometheusRule", "Kustomization",
}

func knownKinds() []string {
	return slices.Concat(keptKinds, []string{kindManifest, kindList, kindPodList, kindManifestList}, skippedKinds)
}

// isAmong counts a list such as ServiceList as its items' kind.
func isAmong(kinds []string, kind string) bool {
	return slices.Contains(kinds, strings.TrimSuffix(kind, kindList))
}

// kindByShape recognises the objects of June 2014, which name no kind. It
// returns "" for anything else.
func kindByShape(node *document.Node) string {
	state, hasState := node.Field("desiredState")
	switch {
	case hasState && state.Value.Has("replicas", "podTemplate"):
		return kindController
	case hasState:
		return kindPod
	case hasV1Shape(node):
		return ""
	case node.Has("containers", "volumes"):
		return kindManifest
	case node.Has("items"):
		return kindList
	case node.Has("id") && node.Has("port"):
		return kindService
	case node.Has("version", "id"):
		return kindManifest
	}
	return ""
}

func hasV1Shape(node *document.Node) bool {
	return node.Has("spec") || node.Has("metadata") && !node.Has("items")
}

// isExtension is true of an apiVersion such as cert-manager.io/v1. Nothing that
// the agent runs has a dot in its group.
func isExtension(version string) bool {
	group, _, found := strings.Cut(version, "/")
	return found && strings.Contains(group, ".")
}
