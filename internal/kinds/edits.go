package kinds

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// SameContent reports whether an edit changes no more than metadata. old may be nil.
func SameContent(old, edited metav1.Object) bool {
	if old == nil {
		return true
	}
	before, after := reflect.ValueOf(old).Elem(), reflect.ValueOf(edited).Elem()
	for i := range before.NumField() {
		if !before.Type().Field(i).Anonymous && !equality.Semantic.DeepEqual(before.Field(i).Interface(), after.Field(i).Interface()) {
			return false
		}
	}
	return true
}

// BreaksImmutable reports whether an edit changes what `immutable: true` protects, or lifts that.
func BreaksImmutable(old, edited metav1.Object) bool {
	before := configOf(old)
	return before.Immutable && !equality.Semantic.DeepEqual(before, configOf(edited))
}

// LosesPart reports whether an edit takes away a container, a key or the like,
// as a file does that is not written to its end.
func LosesPart(old, edited metav1.Object) bool {
	return !sets.New(partsOf(edited)...).HasAll(partsOf(old)...)
}

func partsOf(object metav1.Object) []string {
	if kind := Of(object); kind.parts != nil {
		return kind.parts(object)
	}
	if template := WorkloadOf(object).Template; template != nil {
		return containerNames(&template.Spec)
	}
	values := configOf(object)
	return slices.AppendSeq(slices.Collect(maps.Keys(values.Text)), maps.Keys(values.Bytes))
}

func containerNames(spec *corev1.PodSpec) []string {
	var names []string
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		names = append(names, container.Name)
	}
	return names
}

// numbered names the parts that have no names of their own.
func numbered(noun string, count int) (parts []string) {
	for i := range count {
		parts = append(parts, noun+" "+decimal(i))
	}
	return parts
}
