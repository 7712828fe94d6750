package manifests

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/manifests/internal/validate"
)

// RestartOnConfigChange is the pod annotation that, when "false", has mounted
// config updated in place rather than its readers restarted.
const RestartOnConfigChange = validate.RestartOnConfigChange

// RollbackAfter is the annotation that says how long a new version may take to
// get ready before the last ready one comes back.
const RollbackAfter = validate.RollbackAfter

// HostIP is the Service annotation that names the host address on which its
// ports are published. Without it they are published on all.
const HostIP = validate.HostIP

// Kind is a kind of object that the agent keeps.
type Kind string

// The kinds, as manifests spell them.
const (
	KindPod       Kind = kindPod
	KindConfigMap Kind = kindConfigMap
	KindSecret    Kind = kindSecret
	KindClaim     Kind = kindClaim

	KindDeployment            Kind = kindDeployment
	KindReplicaSet            Kind = kindReplicaSet
	KindReplicationController Kind = kindController
	KindDaemonSet             Kind = kindDaemonSet
	KindStatefulSet           Kind = kindStatefulSet
	KindJob                   Kind = kindJob
	KindCronJob               Kind = kindCronJob
	KindService               Kind = kindService
)

// APIVersion returns the version in which the agent keeps the kind.
func (k Kind) APIVersion() string {
	switch k {
	case KindDeployment, KindReplicaSet, KindDaemonSet, KindStatefulSet:
		return "apps/v1"
	case KindJob, KindCronJob:
		return "batch/v1"
	default:
		return "v1"
	}
}

// Key identifies an object.
type Key struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// String gives "namespace/name" for a pod, and "kind/namespace/name", with the
// kind in lower case, for the rest.
func (k Key) String() string {
	if k.Kind == KindPod {
		return k.Namespace + "/" + k.Name
	}
	return strings.ToLower(string(k.Kind)) + "/" + k.Namespace + "/" + k.Name
}

// Object is one declared object; exactly one pointer is set. It is part of the
// agent's stored format.
type Object struct {
	// Line is where the declaration starts.
	Line int `json:"-"`
	// Early is set, with Options.Cluster only, if it was declared in a shape of 2014.
	Early bool `json:"-"`

	Pod       *corev1.Pod                   `json:"pod,omitempty"`
	ConfigMap *corev1.ConfigMap             `json:"configMap,omitempty"`
	Secret    *corev1.Secret                `json:"secret,omitempty"`
	Claim     *corev1.PersistentVolumeClaim `json:"claim,omitempty"`

	Deployment            *appsv1.Deployment            `json:"deployment,omitempty"`
	ReplicaSet            *appsv1.ReplicaSet            `json:"replicaSet,omitempty"`
	ReplicationController *corev1.ReplicationController `json:"replicationController,omitempty"`
	DaemonSet             *appsv1.DaemonSet             `json:"daemonSet,omitempty"`
	StatefulSet           *appsv1.StatefulSet           `json:"statefulSet,omitempty"`
	Job                   *batchv1.Job                  `json:"job,omitempty"`
	CronJob               *batchv1.CronJob              `json:"cronJob,omitempty"`
	Service               *corev1.Service               `json:"service,omitempty"`
}

// Key returns the object's identity, which is zero if no pointer is set.
func (o Object) Key() Key {
	kind, value := o.content()
	if value == nil {
		return Key{}
	}
	return Key{Kind: kind, Namespace: value.GetNamespace(), Name: value.GetName()}
}

// Value returns the pointer that is set.
func (o Object) Value() metav1.Object {
	_, value := o.content()
	return value
}

func (o Object) content() (Kind, metav1.Object) {
	switch {
	case o.Pod != nil:
		return KindPod, o.Pod
	case o.ConfigMap != nil:
		return KindConfigMap, o.ConfigMap
	case o.Secret != nil:
		return KindSecret, o.Secret
	case o.Claim != nil:
		return KindClaim, o.Claim
	case o.Deployment != nil:
		return KindDeployment, o.Deployment
	case o.ReplicaSet != nil:
		return KindReplicaSet, o.ReplicaSet
	case o.ReplicationController != nil:
		return KindReplicationController, o.ReplicationController
	case o.DaemonSet != nil:
		return KindDaemonSet, o.DaemonSet
	case o.StatefulSet != nil:
		return KindStatefulSet, o.StatefulSet
	case o.Job != nil:
		return KindJob, o.Job
	case o.CronJob != nil:
		return KindCronJob, o.CronJob
	case o.Service != nil:
		return KindService, o.Service
	}
	return "", nil
}
