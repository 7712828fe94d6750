package kube

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// resource is a collection of objects of one kind.
type resource struct {
	schema.GroupVersionKind
	// name is the plural in paths.
	name          string
	clusterScoped bool
	shortNames    []string
	// inAll puts it into "kubectl get all".
	inAll bool
}

func (r *resource) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.Group, Resource: r.name}
}

func v1Kind(group, kind string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: group, Version: "v1", Kind: kind}
}

var (
	pods                   = &resource{GroupVersionKind: v1Kind("", "Pod"), name: "pods", shortNames: []string{"po"}, inAll: true}
	services               = &resource{GroupVersionKind: v1Kind("", "Service"), name: "services", shortNames: []string{"svc"}, inAll: true}
	replicationControllers = &resource{GroupVersionKind: v1Kind("", "ReplicationController"), name: "replicationcontrollers", shortNames: []string{"rc"}, inAll: true}
	configMaps             = &resource{GroupVersionKind: v1Kind("", "ConfigMap"), name: "configmaps", shortNames: []string{"cm"}}
	secrets                = &resource{GroupVersionKind: v1Kind("", "Secret"), name: "secrets"}
	claims                 = &resource{GroupVersionKind: v1Kind("", "PersistentVolumeClaim"), name: "persistentvolumeclaims", shortNames: []string{"pvc"}}
	events                 = &resource{GroupVersionKind: v1Kind("", "Event"), name: "events", shortNames: []string{"ev"}}
	nodes                  = &resource{GroupVersionKind: v1Kind("", "Node"), name: "nodes", shortNames: []string{"no"}, clusterScoped: true}
	namespaces             = &resource{GroupVersionKind: v1Kind("", "Namespace"), name: "namespaces", shortNames: []string{"ns"}, clusterScoped: true}
	endpointSlices         = &resource{GroupVersionKind: v1Kind("discovery.k8s.io", "EndpointSlice"), name: "endpointslices"}
	deployments            = &resource{GroupVersionKind: v1Kind("apps", "Deployment"), name: "deployments", shortNames: []string{"deploy"}, inAll: true}
	replicaSets            = &resource{GroupVersionKind: v1Kind("apps", "ReplicaSet"), name: "replicasets", shortNames: []string{"rs"}, inAll: true}
	statefulSets           = &resource{GroupVersionKind: v1Kind("apps", "StatefulSet"), name: "statefulsets", shortNames: []string{"sts"}, inAll: true}
	daemonSets             = &resource{GroupVersionKind: v1Kind("apps", "DaemonSet"), name: "daemonsets", shortNames: []string{"ds"}, inAll: true}
	jobs                   = &resource{GroupVersionKind: v1Kind("batch", "Job"), name: "jobs", inAll: true}
	cronJobs               = &resource{GroupVersionKind: v1Kind("batch", "CronJob"), name: "cronjobs", shortNames: []string{"cj"}, inAll: true}
)

// declarable lists the kinds that a manifest can hold.
func declarable() []*resource {
	return []*resource{
		pods, services, replicationControllers, configMaps, secrets, claims,
		deployments, replicaSets, statefulSets, daemonSets, jobs, cronJobs,
	}
}
