package manifests

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/manifests/internal/validate"
)

// RestartOnConfigChange is the pod annotation that, when "false", has mounted
// config updated in place rather than its readers restarted.
const RestartOnConfigChange = validate.RestartOnConfigChange

// Kind is a kind of object that the agent keeps.
type Kind string

// The kinds, as manifests spell them.
const (
	KindPod       Kind = kindPod
	KindConfigMap Kind = kindConfigMap
	KindSecret    Kind = kindSecret
	KindClaim     Kind = kindClaim
)

// Key identifies an object.
type Key struct {
	Kind            Kind
	Namespace, Name string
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
	Line      int                           `json:"-"`
	Pod       *corev1.Pod                   `json:"pod,omitempty"`
	ConfigMap *corev1.ConfigMap             `json:"configMap,omitempty"`
	Secret    *corev1.Secret                `json:"secret,omitempty"`
	Claim     *corev1.PersistentVolumeClaim `json:"claim,omitempty"`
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
	}
	return "", nil
}
