package validate

import (
	"math"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podagent/manifests/internal/report"
)

// longestWorkloadName leaves a pod's name room for a revision and a number.
const longestWorkloadName = 220

// Pods describes what a workload runs.
type Pods struct {
	Template *corev1.PodTemplateSpec
	// Path is where the workload has the template.
	Path *report.Path
	// Count is how many run at once.
	Count   int
	Permits Permits
}

// workload checks the object itself, and has another validator for its template.
type workload struct {
	*validator
	Pods
	pod *validator
}

// Workload reports every problem of a defaulted workload to scope.
func Workload(object metav1.Object, pods Pods, scope *report.Scope) {
	w := workload{
		validator: &validator{Scope: scope, permits: pods.Permits}, Pods: pods,
		pod: podValidator(&pods.Template.Spec, scope.Part(pods.Path), pods.Permits),
	}
	if !scope.Has(pods.Path) {
		w.Errorf(pods.Path, "is required")
	}
	var meta *metav1.ObjectMeta
	switch o := object.(type) {
	case *appsv1.Deployment:
		meta = &o.ObjectMeta
		w.deployment(&o.Spec)
	case *appsv1.ReplicaSet:
		meta = &o.ObjectMeta
		w.longRunning(o.Spec.MinReadySeconds, o.Spec.Replicas, nil)
		w.selector(o.Spec.Selector)
	case *corev1.ReplicationController:
		meta = &o.ObjectMeta
		w.longRunning(o.Spec.MinReadySeconds, o.Spec.Replicas, nil)
		w.plainSelector(o.Spec.Selector)
	case *appsv1.DaemonSet:
		meta = &o.ObjectMeta
		w.daemonSet(&o.Spec)
	case *appsv1.StatefulSet:
		meta = &o.ObjectMeta
		w.statefulSet(o)
	case *batchv1.Job:
		meta = &o.ObjectMeta
		w.nameFits(o.Name, longestJobName)
		w.job(&o.Spec, report.At("spec"))
	case *batchv1.CronJob:
		meta = &o.ObjectMeta
		w.nameFits(o.Name, longestCronJobName)
		w.cronJob(&o.Spec)
	default:
		return
	}
	w.nameFits(meta.Name, longestWorkloadName)
	w.metadata(meta)
	w.pod.rollsBack = w.rollsBack
	w.pod.templateMetadata(&pods.Template.ObjectMeta, meta.Namespace)
	if port := w.pod.firstHostPort; port != nil && pods.Count > 1 && !pods.Permits.Cluster {
		w.pod.Errorf(port.Key("hostPort"), "%d pods cannot share a port of this one machine; %s, and publish it with a Service of type NodePort or LoadBalancer",
			pods.Count, hostPortRemedy(&pods.Template.Spec))
	}
	w.support(reflect.ValueOf(object), nil)
}

func hostPortRemedy(spec *corev1.PodSpec) string {
	if spec.HostNetwork {
		return "remove hostNetwork"
	}
	return "remove hostPort"
}

func (w workload) nameFits(name string, longest int) {
	if len(name) > longest {
		w.Errorf(report.At("metadata", "name"), "must be at most %d characters long, to leave room in the names of its pods", longest)
	}
}

// templateMetadata passes over a name, which is common and which Kubernetes ignores too.
func (v *validator) templateMetadata(meta *metav1.ObjectMeta, namespace string) {
	if meta.Namespace != "" && meta.Namespace != namespace {
		v.Warnf(report.At("metadata", "namespace"), "ignored: the pods are in the namespace of their workload")
	}
	v.labelsAndAnnotations(meta)
}

// longRunning checks what all workloads but Jobs have in common.
func (w workload) longRunning(minReadySeconds int32, replicas *int32, claims []corev1.PersistentVolumeClaim) {
	w.notNegative(report.At("spec", "replicas"), replicas)
	w.notNegative(report.At("spec", "minReadySeconds"), &minReadySeconds)
	if policy := w.Template.Spec.RestartPolicy; policy != corev1.RestartPolicyAlways {
		w.pod.Errorf(report.At("spec", "restartPolicy"), "must be Always, not %s; use a Job for pods that finish", report.Quote(string(policy)))
	}
	if w.Template.Spec.ActiveDeadlineSeconds != nil {
		w.pod.Errorf(report.At("spec", "activeDeadlineSeconds"), "cannot be set for pods that are kept running; use a Job")
	}
	w.pod.podSpec(claims)
}

// replaced reports a field of a template's spec that the controller sets itself.
func (v *validator) replaced(field, value, reason string) {
	if value != "" {
		v.Warnf(report.At("spec", field), "ignored: %s", reason)
	}
}

func (v *validator) notNegative(path *report.Path, value *int32) {
	if value != nil {
		v.between(path, int64(*value), 0, math.MaxInt32)
	}
}

func (w workload) selector(selector *metav1.LabelSelector) {
	path := report.At("spec", "selector")
	if selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		if !w.Failed(path.Key("matchLabels")) && !w.Failed(path.Key("matchExpressions")) {
			w.Errorf(path, "is required; repeat the template's labels under selector.matchLabels")
		}
		return
	}
	valid := w.labels(path.Key("matchLabels"), selector.MatchLabels)
	for i, expression := range selector.MatchExpressions {
		at := path.Key("matchExpressions").Index(i)
		oneOf(w.validator, at.Key("operator"), expression.Operator,
			metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist)
		_, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: selector.MatchExpressions[i : i+1]})
		if err != nil && !w.Failed(at.Key("operator")) {
			w.Errorf(at, "must have a label's key, and label values with In and NotIn but none with Exists and DoesNotExist")
		}
	}
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil && valid {
		w.selects(parsed)
	}
}

func (w workload) plainSelector(selector map[string]string) {
	path := report.At("spec", "selector")
	if len(selector) == 0 {
		w.Errorf(path, "is required, unless the template has labels")
	}
	if w.labels(path, selector) {
		w.selects(labels.SelectorFromValidatedSet(selector))
	}
}

func (w workload) selects(selector labels.Selector) {
	if at := report.At("metadata", "labels"); !w.pod.Failed(at) && !selector.Matches(labels.Set(w.Template.Labels)) {
		w.Errorf(report.At("spec", "selector"), "%s does not match %s", report.Quote(selector.String()), w.pod.Name(at))
	}
}
