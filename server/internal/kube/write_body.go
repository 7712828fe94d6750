package kube

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// protobufMagic comes before the envelope of a protobuf body.
const protobufMagic = "k8s\x00"

// message is an API type that can be read from protobuf.
type message interface {
	runtime.Object
	Unmarshal([]byte) error
}

// blank stands in for a runtime.Scheme, which would link and register every type of each group.
func blank(kind string) message {
	return map[string]message{
		"Pod": &corev1.Pod{}, "Service": &corev1.Service{}, "ReplicationController": &corev1.ReplicationController{},
		"ConfigMap": &corev1.ConfigMap{}, "Secret": &corev1.Secret{}, "PersistentVolumeClaim": &corev1.PersistentVolumeClaim{},
		"Namespace": &corev1.Namespace{}, "Deployment": &appsv1.Deployment{}, "ReplicaSet": &appsv1.ReplicaSet{},
		"StatefulSet": &appsv1.StatefulSet{}, "DaemonSet": &appsv1.DaemonSet{}, "Job": &batchv1.Job{}, "CronJob": &batchv1.CronJob{},
		"Scale": &autoscalingv1.Scale{},
	}[kind]
}

func (r *request) mediaType() string {
	// What cannot be parsed is no type that is known.
	media, _, _ := mime.ParseMediaType(cmp.Or(r.Header.Get("Content-Type"), runtime.ContentTypeJSON))
	return media
}

// object reads the body with no regard to its type, so that validation sees the fields that are unknown.
func (r *request) object(kind schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	body, err := r.bodyAsJSON(kind.Kind, blank(kind.Kind))
	if err != nil {
		return nil, err
	}
	return parseObject(body)
}

// bodyAsJSON reads protobuf by way of into.
func (r *request) bodyAsJSON(kind string, into message) ([]byte, error) {
	switch r.mediaType() {
	case runtime.ContentTypeJSON:
		return r.body, nil
	case runtime.ContentTypeProtobuf:
		var envelope runtime.Unknown
		content, marked := bytes.CutPrefix(r.body, []byte(protobufMagic))
		if !marked || envelope.Unmarshal(content) != nil || envelope.Kind != kind || into.Unmarshal(envelope.Raw) != nil {
			return nil, badRequestf("the body is not a %s in protobuf", kind)
		}
		into.GetObjectKind().SetGroupVersionKind(envelope.GroupVersionKind())
		return json.Marshal(into)
	}
	return nil, failuref(http.StatusUnsupportedMediaType, "cannot read %q: send %s or %s, or post YAML to /manifests",
		r.Header.Get("Content-Type"), runtime.ContentTypeJSON, runtime.ContentTypeProtobuf)
}

func parseObject(body []byte) (*unstructured.Unstructured, error) {
	var object unstructured.Unstructured
	if err := utiljson.Unmarshal(body, &object.Object); err != nil || object.Object == nil {
		return nil, badRequestf("cannot read the object: it must be one JSON object")
	}
	return &object, nil
}

func encodeObject(object runtime.Object) ([]byte, error) {
	encoded, err := json.Marshal(object)
	if err != nil {
		return nil, fmt.Errorf("cannot encode the object: %w", err)
	}
	return encoded, nil
}
