package kube

import (
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"podagent/agent/usage"
	"podagent/internal/httpapi/access"
	"podagent/internal/kinds"
	"podagent/manifests"
)

// Every kubectl knows v1beta1, and only the latest know v1.
var (
	metricsVersion = schema.GroupVersion{Group: "metrics.k8s.io", Version: "v1beta1"}
	podMetrics     = &resource{GroupVersionKind: metricsVersion.WithKind("PodMetrics"), Plural: "pods"}
	nodeMetrics    = &resource{GroupVersionKind: metricsVersion.WithKind("NodeMetrics"), Plural: "nodes", ClusterScoped: true}
)

// reading is a PodMetrics, which has Containers, or a NodeMetrics, which has Usage.
type reading struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Timestamp         metav1.Time         `json:"timestamp"`
	Window            metav1.Duration     `json:"window"`
	Usage             corev1.ResourceList `json:"usage,omitempty"`
	Containers        []containerReading  `json:"containers,omitempty"`
}

type containerReading struct {
	Name  string              `json:"name"`
	Usage corev1.ResourceList `json:"usage"`
}

func topEndpoints() []endpoint {
	var rows []endpoint
	for _, of := range []*resource{podMetrics, nodeMetrics} {
		rows = append(rows, endpoint{resource: of, verbs: []verb{verbGet, verbList}, Policy: Policy{Level: access.Read}, handle: (*View).top})
	}
	return rows
}

func (v *View) top(r *request) error {
	chosen, err := r.selectors("cannot use")
	if err != nil {
		return err
	}
	for _, term := range chosen.fields.Requirements() {
		if term.Field != "metadata.name" && term.Field != "metadata.namespace" {
			return badRequestf("cannot select metrics by %q: use metadata.name or metadata.namespace", term.Field)
		}
	}
	snapshot, err := v.agent.Usage(r.Context())
	if err != nil {
		return err
	}
	readings := v.podReadings
	if r.resource == nodeMetrics {
		readings = v.nodeReadings
	}
	kind := metav1.TypeMeta{APIVersion: metricsVersion.String(), Kind: r.resource.Kind}
	items := []reading{}
	for _, item := range readings(snapshot) {
		if r.caller.Level != access.Admin {
			item.Labels = nil
		}
		if item.TypeMeta = kind; chosen.matches(&item) {
			items = append(items, item)
		}
	}
	switch {
	case r.verb == verbList:
		kind.Kind += "List"
		return sendJSON(r.reply, http.StatusOK, listOf[reading]{TypeMeta: kind, Items: items})
	case len(items) == 0:
		missing := apierrors.NewNotFound(r.resource.GroupResource(), r.name)
		missing.ErrStatus.Message = "nothing named " + strconv.Quote(r.name) + " is running, so there are no figures"
		return missing
	}
	return sendJSON(r.reply, http.StatusOK, items[0])
}

func (v *View) nodeReadings(snapshot *usage.Snapshot) []reading {
	var readings []reading
	for _, node := range v.agent.Objects(manifests.Kind(kinds.Node.Kind)).Items {
		item := readingOf(node.Value, snapshot.Node.Figures)
		item.Usage = amountsOf(snapshot.Node.Figures)
		readings = append(readings, item)
	}
	return readings
}

func (v *View) podReadings(snapshot *usage.Snapshot) []reading {
	var readings []reading
	for _, measured := range snapshot.Pods {
		pod, found := v.agent.FindPod(measured.Namespace, measured.Name)
		if !found || pod.UID != measured.UID || len(measured.Containers) == 0 {
			continue
		}
		item := readingOf(pod.Object, measured.Figures)
		for _, running := range measured.Containers {
			item.Containers = append(item.Containers, containerReading{running.Name, amountsOf(running.Figures)})
		}
		readings = append(readings, item)
	}
	return readings
}

func readingOf(object metav1.Object, figures usage.Figures) reading {
	at := metav1.NewTime(figures.Time)
	return reading{
		ObjectMeta: metav1.ObjectMeta{Name: object.GetName(), Namespace: object.GetNamespace(), Labels: object.GetLabels(), CreationTimestamp: at},
		Timestamp:  at, Window: metav1.Duration{Duration: figures.CPU.Window},
	}
}

func amountsOf(figures usage.Figures) corev1.ResourceList {
	amounts := corev1.ResourceList{corev1.ResourceCPU: *quantity.NewScaledQuantity(int64(figures.CPU.NanoCores), quantity.Nano)}
	if figures.Memory != nil {
		amounts[corev1.ResourceMemory] = *quantity.NewQuantity(int64(figures.Memory.WorkingSet), quantity.BinarySI)
	}
	return amounts
}
