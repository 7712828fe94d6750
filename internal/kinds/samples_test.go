package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"podagent/internal/kinds/defaults"
	"podagent/internal/kinds/validate"
	"podagent/internal/parse/report"
)

// widget is like a type of another project: it has no protobuf.
type widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              widgetSpec `json:"spec"`
}

type widgetSpec struct {
	Size  *int32 `json:"size,omitempty"`
	Color string `json:"color,omitempty"`
}

func (w *widget) DeepCopyObject() runtime.Object {
	copied := *w
	if w.DeepCopyInto(&copied.ObjectMeta); w.Spec.Size != nil {
		copied.Spec.Size = new(*w.Spec.Size)
	}
	return &copied
}

// shelf is a widget that has no namespace.
type shelf widget

func (s *shelf) DeepCopyObject() runtime.Object {
	return (*shelf)((*widget)(s).DeepCopyObject().(*widget))
}

var widgetRules = validate.Rules{
	"widget":     {validate.Works("apiVersion kind metadata spec")},
	"shelf":      {validate.Works("apiVersion kind metadata spec")},
	"widgetSpec": {validate.Works("size"), validate.Refused("color", "there is no paint")},
}

// Samples are rows that the table does not have.
var Samples = []*Kind{
	define(Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: "parts.example.com", Version: "v2", Kind: "Widget"},
		Plural:           "widgets", Columns: "Name,Size", Rules: widgetRules,
	}, funcs[*widget]{
		setDefaults: defaultWidget,
		check:       func(w *widget, v *validate.Validator) { checkWidget(w, w.Spec, v) },
		cells:       widgetCells,
	}),
	define(Kind{
		GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Shelf"},
		Plural:           "shelves", ClusterScoped: true, Columns: "Name,Size", Rules: widgetRules,
	}, funcs[*shelf]{
		setDefaults: func(s *shelf) { defaultWidget((*widget)(s)) },
		check:       func(s *shelf, v *validate.Validator) { checkWidget(s, s.Spec, v) },
		cells:       func(s *shelf) []string { return widgetCells((*widget)(s)) },
	}),
}

func defaultWidget(w *widget) { defaults.Fill(&w.Spec.Size, 7) }

func checkWidget(object metav1.Object, spec widgetSpec, v *validate.Validator) {
	v.Metadata(object)
	v.NotNegative(report.At("spec", "size"), spec.Size)
	v.Support(object)
}

func widgetCells(w *widget) []string { return []string{w.Name, decimal(*w.Spec.Size)} }
