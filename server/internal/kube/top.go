package kube

import (
	"context"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"podagent/agent/usage"
	"podagent/internal/access"
	"podagent/manifests"
)

// usageSource has CPU rates from its first answer on.
type usageSource interface {
	Usage(ctx context.Context) (*usage.Snapshot, error)
}

// Every kubectl knows v1beta1, and only the latest know v1.
var (
	metricsVersion = schema.GroupVersion{Group: "metrics.k8s.io", Version: "v1beta1"}
	podMetrics     = &resource{GroupVersionKind: metricsVersion.WithKind("PodMetrics"), name: "pods"}
	nodeMetrics    = &resource{GroupVersionKind: metricsVersion.WithKind("NodeMetrics"), name: "nodes", clusterScoped: true}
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

type readingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []reading `json:"items"`
}

func topEndpoints() []endpoint {
	var rows []endpoint
	for _, of := range []*resource{podMetrics, nodeMetrics} {
		rows = append(rows, endpoint{resource: of, verbs: []verb{verbGet, verbList}, Terms: Terms{Level: access.Read}, handle: (*View).top})
	}
	return rows
}

func (v *View) top(r *request) error {
	chosen, err := r.readingFilter()
	if err != nil {
		return err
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
		if item.TypeMeta = kind; chosen(item.ObjectMeta) {
			items = append(items, item)
		}
	}
	switch {
	case r.verb == verbList:
		kind.Kind += "List"
		return sendJSON(r.reply, http.StatusOK, readingList{TypeMeta: kind, Items: items})
	case len(items) == 0:
		missing := apierrors.NewNotFound(r.resource.groupResource(), r.name)
		missing.ErrStatus.Message = "nothing named " + strconv.Quote(r.name) + " is running, so there are no figures"
		return missing
	}
	return sendJSON(r.reply, http.StatusOK, items[0])
}

func (r *request) readingFilter() (func(metav1.ObjectMeta) bool, error) {
	byLabel, err := labels.Parse(r.query.Get("labelSelector"))
	if err != nil {
		return nil, badRequestf("cannot use the label selector: %v", err)
	}
	if !byLabel.Empty() && r.caller.Level != access.Admin {
		return nil, failuref(http.StatusForbidden, "the read token sees no labels, so it cannot select by them: use the admin token")
	}
	byField, err := fields.ParseSelector(r.query.Get("fieldSelector"))
	if err != nil {
		return nil, badRequestf("cannot use the field selector: %v", err)
	}
	for _, term := range byField.Requirements() {
		if term.Field != "metadata.name" && term.Field != "metadata.namespace" {
			return nil, badRequestf("cannot select metrics by %q: use metadata.name or metadata.namespace", term.Field)
		}
	}
	return func(meta metav1.ObjectMeta) bool {
		return (r.name == "" || r.name == meta.Name) && (r.namespace == "" || r.namespace == meta.Namespace) &&
			byLabel.Matches(labels.Set(meta.Labels)) &&
			byField.Matches(fields.Set{"metadata.name": meta.Name, "metadata.namespace": meta.Namespace})
	}, nil
}

func (v *View) nodeReadings(snapshot *usage.Snapshot) []reading {
	var readings []reading
	for _, node := range v.agent.Objects(manifests.Kind(nodes.Kind)).Items {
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
