package services

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"
)

func FuzzSelectorAgreesWithTheLibrary(f *testing.F) {
	f.Add("app=web,tier=", "app=web")
	f.Add("app=web", "tier=,app=web")
	f.Add("", "a=b")
	set := func(text string) map[string]string {
		pairs := map[string]string{}
		for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			key, value, _ := strings.Cut(pair, "=")
			pairs[key] = value
		}
		return pairs
	}
	f.Fuzz(func(t *testing.T, selector, carried string) {
		service := &corev1.Service{Spec: corev1.ServiceSpec{Selector: set(selector)}}
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: set(carried)}}
		library := k8slabels.SelectorFromValidatedSet(service.Spec.Selector)
		if got := selects(service, pod); got != (!library.Empty() && library.Matches(k8slabels.Set(pod.Labels))) {
			t.Fatalf("selected: %t", got)
		}
	})
}
