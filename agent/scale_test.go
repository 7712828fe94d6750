package agent_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/internal/httpapi/promtext"
	"podagent/manifests"
)

func TestWritesAllocateNoMoreAmongManyPods(t *testing.T) {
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
				w.post(simple(fmt.Sprint("added-", edits), "app:1"))
				w.send(agent.Delete, simple(fmt.Sprint("added-", edits), "app:1"))
				synctest.Wait()
			})
			if posted, edited := w.pod("p0").Spec.Containers[0].Image, w.pod("p1").Labels["edit"]; posted != "app:4" || edited != "4" {
				w.Errorf("the edits left %s and %s", posted, edited)
			}
		})
		return allocations
	}
	if amongTwo, amongMany := cost(2), cost(many); amongMany > amongTwo+many/2 {
		t.Errorf("two edits, an addition and a removal allocate %v times among 2 pods, and %v among %d", amongTwo, amongMany, many)
	}
}

// Change runs within a write, as the sync of the disk does. A query that waited for the write would never return.
func TestQueriesWaitForNoWrite(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(web("image: app:1") + service("front")))
		refused := errors.New("refused")
		_, err := w.Edit(w.Context(), agent.Edit{
			Key: manifests.Key{Kind: manifests.KindDeployment, Namespace: "default", Name: "web"},
			Change: func(*agent.Object) (*unstructured.Unstructured, error) {
				var metrics strings.Builder
				writer := promtext.NewWriter(&metrics)
				w.WriteMetrics(writer)
				w.must(writer.Flush())
				_, err := w.Claims()
				w.must(err)
				got := []int{len(w.Objects(manifests.KindDeployment).Items), len(w.Workloads()), len(w.Manifests()), len(w.Services()), len(w.WaitStarted(w.Context()))}
				if !slices.Equal(got, []int{1, 1, 2, 1, 0}) || len(w.Pods()) == 0 || !strings.Contains(metrics.String(), `workload="web"`) {
					w.Errorf("the queries count %v, and the metrics are %s", got, &metrics)
				}
				return nil, refused
			},
		})
		if !errors.Is(err, refused) {
			w.Errorf("the edit returned %v", err)
		}
	})
}

// The readers run beside the writes, so the race detector sees them share the snapshots.
func TestReadersSeeEachChangeWhole(t *testing.T) {
	scenario(t, func(w *world) {
		ctx, stop := context.WithCancel(w.Context())
		var readers sync.WaitGroup
		for _, kind := range []manifests.Kind{manifests.KindPod, manifests.KindDeployment, manifests.KindService, agent.KindEndpointSlice} {
			readers.Go(func() {
				for last := uint64(0); ctx.Err() == nil; {
					changed, list := w.Changed(), w.Objects(kind)
					if list.Version < last {
						w.Errorf("the list of %s went from version %d to %d", kind, last, list.Version)
					}
					last = list.Version
					for _, item := range list.Items {
						if kind == manifests.KindPod && item.Value.GetDeletionTimestamp() == nil && len(item.Value.GetOwnerReferences()) == 0 {
							w.Errorf("pod %s is shown without its owner", item.Value.GetName())
						}
					}
					w.WriteMetrics(promtext.NewWriter(io.Discard))
					w.Workloads()
					w.Manifests()
					select {
					case <-changed:
					case <-ctx.Done():
					}
				}
			})
		}
		for range 2 {
			for _, image := range []string{"image: app:1", "image: app:2"} {
				w.wait(w.post(web(image) + service("front")))
			}
			w.wait(w.send(agent.Delete, web("image: app:2")+service("front")))
		}
		stop()
		readers.Wait()
	})
}
