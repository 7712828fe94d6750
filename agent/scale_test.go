package agent_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/manifests"
)

func TestEditAllocatesNoMoreAmongManyPods(t *testing.T) {
	const many = 300
	cost := func(pods int) (allocations float64) {
		scenario(t, func(w *world) {
			// With no runtime the workers only report, so many pods take little time.
			w.restart(func() {
				w.runtime.Intercept(func(context.Context, fake.Call) error { return container.ErrUnavailable })
			})
			var all strings.Builder
			for i := range pods {
				all.WriteString(simple(fmt.Sprint("p", i), "app:1"))
			}
			w.post(all.String())
			edits := 0
			allocations = testing.AllocsPerRun(3, func() {
				edits++
				w.post(simple("p0", fmt.Sprint("app:", edits)))
				_, err := w.Edit(w.Context(), agent.Edit{
					Key: manifests.Key{Kind: manifests.KindPod, Namespace: "default", Name: "p1"},
					Change: func(current *agent.Object) (*unstructured.Unstructured, error) {
						current.Value.SetLabels(map[string]string{"edit": fmt.Sprint(edits)})
						tree, err := runtime.DefaultUnstructuredConverter.ToUnstructured(current.Value)
						return &unstructured.Unstructured{Object: tree}, err
					},
				})
				w.must(err)
				synctest.Wait()
			})
			if posted, edited := w.pod("p0").Spec.Containers[0].Image, w.pod("p1").Labels["edit"]; posted != "app:4" || edited != "4" {
				w.Errorf("the edits left %s and %s", posted, edited)
			}
		})
		return allocations
	}
	if amongTwo, amongMany := cost(2), cost(many); amongMany > amongTwo+many/2 {
		t.Errorf("two edits allocate %v times among 2 pods, and %v among %d", amongTwo, amongMany, many)
	}
}
