package early

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/internal/kinds/validate"
	"podagent/internal/parse/decode"
	"podagent/internal/parse/report"
)

// Header is what a pod, a controller and a Service have in common. Only a pod reads its UID.
type Header struct {
	Kind        string            `json:"kind"`
	APIVersion  string            `json:"apiVersion"`
	ID          string            `json:"id"`
	Namespace   string            `json:"namespace"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`

	UID               decode.Unread `json:"uid"`
	CreationTimestamp decode.Unread `json:"creationTimestamp"`
	ResourceVersion   decode.Unread `json:"resourceVersion"`
	SelfLink          decode.Unread `json:"selfLink"`
}

// Controller is a ReplicationController of 2014.
type Controller struct {
	Header
	DesiredState controllerState `json:"desiredState"`
	CurrentState decode.Unread   `json:"currentState"`
}

type controllerState struct {
	Replicas        *int32            `json:"replicas"`
	ReplicaSelector map[string]string `json:"replicaSelector"`
	ReplicasInSet   map[string]string `json:"replicasInSet"`
	PodTemplate     podTemplate       `json:"podTemplate"`
}

type podTemplate struct {
	DesiredState podState          `json:"desiredState"`
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
}

// Service is a Service of 2014.
type Service struct {
	Header
	Port          int32              `json:"port"`
	Protocol      string             `json:"protocol"`
	Selector      map[string]string  `json:"selector"`
	ContainerPort intstr.IntOrString `json:"containerPort"`

	CreateExternalLoadBalancer decode.Unread `json:"createExternalLoadBalancer"`
}

func (h *Header) convert(scope *report.Scope) metav1.ObjectMeta {
	scope.Spell(report.At("metadata"), nil)
	scope.Spell(report.At("metadata", "name"), report.At("id"))
	return metav1.ObjectMeta{Name: h.ID, Namespace: h.Namespace, Labels: h.Labels, Annotations: h.Annotations}
}

// Convert returns the v1 ReplicationController.
func (c *Controller) Convert(scope *report.Scope) *corev1.ReplicationController {
	state, spec, spelt := &c.DesiredState, report.At("spec"), report.At("desiredState")
	selector, selectorKey := state.ReplicaSelector, "replicaSelector"
	if selector == nil && state.ReplicasInSet != nil {
		selector, selectorKey = state.ReplicasInSet, "replicasInSet"
	}
	scope.Spell(spec, spelt)
	scope.Spell(spec.Key("selector"), spelt.Key(selectorKey))
	scope.Spell(spec.Key("template"), spelt.Key("podTemplate"))
	template := Pod{Header: Header{Labels: state.PodTemplate.Labels, Annotations: state.PodTemplate.Annotations}, DesiredState: state.PodTemplate.DesiredState}
	pod := template.Convert(scope.Part(spec.Key("template")))
	return &corev1.ReplicationController{
		ObjectMeta: c.convert(scope),
		Spec: corev1.ReplicationControllerSpec{
			Replicas: state.Replicas, Selector: selector,
			Template: &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec},
		},
	}
}

// Convert returns the v1 Service. It is a LoadBalancer, because the port was
// open on every machine.
func (s *Service) Convert(scope *report.Scope) *corev1.Service {
	spec := report.At("spec")
	scope.Spell(spec, nil)
	scope.Spell(spec.Key("ports").Index(0), nil)
	scope.Spell(spec.Key("ports").Index(0).Key("targetPort"), report.At("containerPort"))
	service := &corev1.Service{
		ObjectMeta: s.convert(scope),
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeLoadBalancer, Selector: s.Selector,
			Ports: []corev1.ServicePort{{Port: s.Port, Protocol: corev1.Protocol(strings.ToUpper(s.Protocol)), TargetPort: s.ContainerPort}},
		},
	}
	if !scope.Root().Has("selector") && s.Labels != nil {
		service.Spec.Selector = s.Labels
		scope.Spell(spec.Key("selector"), report.At("labels"))
	}
	if s.ContainerPort.IntVal == 0 && s.ContainerPort.StrVal == "" {
		metav1.SetMetaDataAnnotation(&service.ObjectMeta, validate.FirstPort, "true")
	}
	return service
}
