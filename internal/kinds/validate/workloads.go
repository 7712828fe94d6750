package validate

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/internal/parse/report"
)

// longestWorkloadName leaves a pod's name room for a revision and a number.
const longestWorkloadName = 220

// Workload checks the object itself, and has another validator for its template.
type Workload struct {
	*Validator
	Pod *Validator

	template     *corev1.PodTemplateSpec
	tokenVolumes map[string]bool
}

// Workload starts on an object that has template at path. Finish ends the checks.
func (v *Validator) Workload(template *corev1.PodTemplateSpec, path *report.Path) *Workload {
	w := &Workload{Validator: v, Pod: v.At(path), template: template}
	w.Pod.startPod(&template.Spec)
	w.tokenVolumes = blankTokenVolumes(w.Pod.Scope, &template.Spec)
	if !v.Has(path) {
		v.Errorf(path, "is required")
	}
	return w
}

// MayMount lets the pod's mounts name the claim templates at path as well as its volumes.
func (w *Workload) MayMount(claims []corev1.PersistentVolumeClaim, path *report.Path) {
	w.Pod.claims, w.Pod.volumesUnknown = claims, w.Failed(path)
}

// HasHostPort is known once the pod's spec is checked.
func (w *Workload) HasHostPort() bool { return w.Pod.firstHostPort != nil }

// Finish checks the metadata and the fields' support. count is how many pods run at once.
func (w *Workload) Finish(object metav1.Object, count int32) {
	w.NameFits(object.GetName(), longestWorkloadName)
	w.Metadata(object)
	w.Pod.RollsBack = w.RollsBack
	w.Pod.templateMetadata(&w.template.ObjectMeta, object.GetNamespace())
	if w.HasHostPort() && count > 1 && !w.permits.Cluster {
		cause := "hostPort"
		if w.template.Spec.HostNetwork {
			cause = "hostNetwork"
		}
		w.Pod.Errorf(w.Pod.firstHostPort.Key("hostPort"), "%d pods cannot share a port of this one machine; remove %s, and publish it with a Service of type NodePort or LoadBalancer", count, cause)
	}
	w.Support(object)
	dropVolumes(&w.template.Spec, w.tokenVolumes)
}

func (w *Workload) NameFits(name string, longest int) {
	if len(name) > longest {
		w.Errorf(report.At("metadata", "name"), "must be at most %d characters long, to leave room in the names of its pods", longest)
	}
}

// templateMetadata passes over a name, which is common and which Kubernetes ignores too.
func (v *Validator) templateMetadata(meta *metav1.ObjectMeta, namespace string) {
	switch {
	case meta.Namespace == "" || meta.Namespace == namespace:
	case !v.Whole().Has(report.At("metadata", "namespace")):
		v.Errorf(report.At("metadata", "namespace"), "the pods would be in %s, as their workload is; it belongs at metadata.namespace", namespace)
	default:
		v.Warnf(report.At("metadata", "namespace"), "ignored: the pods are in the namespace of their workload")
	}
	v.LabelsAndAnnotations(meta)
}

// LongRunning checks what all workloads but Jobs have in common.
func (w *Workload) LongRunning(minReadySeconds int32, replicas *int32) {
	w.NotNegative(report.At("spec", "replicas"), replicas)
	w.NotNegative(report.At("spec", "minReadySeconds"), &minReadySeconds)
	if policy := w.template.Spec.RestartPolicy; policy != corev1.RestartPolicyAlways {
		w.Pod.Errorf(report.At("spec", "restartPolicy"), "must be Always, not %s; use a Job for pods that finish", report.Quote(string(policy)))
	}
	if w.template.Spec.ActiveDeadlineSeconds != nil {
		w.Pod.Errorf(report.At("spec", "activeDeadlineSeconds"), "cannot be set for pods that are kept running; use a Job")
	}
	w.Pod.PodSpec()
}

// Replaced reports a field of the pod's spec whose value comes from elsewhere.
func (v *Validator) Replaced(field, value, reason string) {
	if value != "" {
		v.Warnf(report.At("spec", field), "ignored: %s", reason)
	}
}

func (w *Workload) Selector(selector *metav1.LabelSelector) {
	path := report.At("spec", "selector")
	if selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		if !w.Failed(path.Key("matchLabels")) && !w.Failed(path.Key("matchExpressions")) {
			w.Errorf(path, "is required; repeat the template's labels under selector.matchLabels")
		}
		return
	}
	valid := w.LabelSelector(path, selector)
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil && valid {
		w.selects(parsed)
	}
}

func (w *Workload) PlainSelector(selector map[string]string) {
	path := report.At("spec", "selector")
	if len(selector) == 0 {
		w.Errorf(path, "is required, unless the template has labels")
	}
	if w.Labels(path, selector) {
		w.selects(labels.SelectorFromValidatedSet(selector))
	}
}

func (w *Workload) selects(selector labels.Selector) {
	if at := report.At("metadata", "labels"); !w.Pod.Failed(at) && !selector.Matches(labels.Set(w.template.Labels)) {
		w.Errorf(report.At("spec", "selector"), "%s does not match %s", report.Quote(selector.String()), w.Pod.Name(at))
	}
}

// Pace checks the bounds of a rolling update, and returns their numbers.
func (w *Workload) Pace(path *report.Path, maxSurge, maxUnavailable intstr.IntOrString) (surge, unavailable int) {
	surge, unavailable = w.share(path.Key("maxSurge"), maxSurge), w.share(path.Key("maxUnavailable"), maxUnavailable)
	switch {
	case surge == 0 && unavailable == 0 && !w.Failed(path.Key("maxSurge")):
		w.Errorf(path.Key("maxUnavailable"), "cannot be 0 when maxSurge is 0: no pod could ever be replaced")
	case maxUnavailable.Type == intstr.String && unavailable > 100:
		w.Errorf(path.Key("maxUnavailable"), "must be at most 100%%")
	}
	return surge, unavailable
}

// share returns the number in a count or a percentage, or 0 after an error.
func (w *Workload) share(path *report.Path, value intstr.IntOrString) int {
	digits, isPercent := strings.CutSuffix(value.String(), "%")
	number, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || isPercent != (value.Type == intstr.String) {
		w.Errorf(path, "must be a number of pods or a percentage, such as 1 or 25%%, not %s", report.Quote(value.String()))
		return 0
	}
	return int(number)
}
