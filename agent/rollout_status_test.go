package agent_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"podagent/manifests"
)

func TestRolloutIsNotDoneWhileItsFileIsRefused(t *testing.T) {
	scenario(t, func(w *world) {
		good := stopsFirst["Recreate"]("", "image: app:1") + stopsFirst["DaemonSet"]("", "image: app:1") +
			strings.Replace(stopsFirst["StatefulSet"]("", "image: app:1"), "name: web", "name: db", 1)
		// These are what kubectl asks first.
		done := func() (kinds []string) {
			deployment := w.Objects(manifests.KindDeployment).Items[0].Value.(*appsv1.Deployment)
			if !slices.ContainsFunc(deployment.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Reason == "ProgressDeadlineExceeded" }) {
				kinds = append(kinds, "Deployment")
			}
			if set := w.Objects(manifests.KindDaemonSet).Items[0].Value.(*appsv1.DaemonSet); set.Status.ObservedGeneration == set.Generation {
				kinds = append(kinds, "DaemonSet")
			}
			if set := w.Objects(manifests.KindStatefulSet).Items[0].Value.(*appsv1.StatefulSet); set.Status.ObservedGeneration == set.Generation {
				kinds = append(kinds, "StatefulSet")
			}
			return kinds
		}
		for i, content := range []string{good, good + "typo: [", good} {
			w.writeFile("web.yaml", content)
			w.pass(time.Minute)
			if got := done(); len(got) != []int{3, 0, 3}[i] {
				w.Fatalf("step %d: done are %v", i, got)
			}
		}
	})
}

func TestWorkloadSaysThatItsEditIsNotInForce(t *testing.T) {
	declare := stopsFirst["Recreate"]
	for name, slip := range map[string]struct{ file, content, why string }{
		"refused":        {"web.yaml", declare("", "image: app:2") + "typo: [", "web.yaml"},
		"declared twice": {"web2.yaml", declare("", "image: app:2"), "already declared"},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				gaveUp := func() bool {
					conditions := w.Objects(manifests.KindDeployment).Items[0].Value.(*appsv1.Deployment).Status.Conditions
					return slices.ContainsFunc(conditions, func(c appsv1.DeploymentCondition) bool { return c.Reason == "ProgressDeadlineExceeded" })
				}
				w.writeFile("web.yaml", declare("", "image: app:1"))
				w.pass(time.Minute)
				w.writeFile(slip.file, slip.content)
				w.pass(time.Minute)
				if got := w.expectWorkload("web", "Available", 1, slip.why); got.Reason != "ManifestUnusable" || !gaveUp() {
					w.Fatalf("kubectl sees success, or the workload is %+v", got)
				}
				w.writeFile(slip.file, declare("", "image: app:1"))
				w.pass(time.Minute)
				if got := w.workload("web"); got.Reason != "" || gaveUp() {
					w.Fatalf("kubectl sees failure, or the workload is %+v", got)
				}
			})
		})
	}
}
