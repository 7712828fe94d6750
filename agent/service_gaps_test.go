package agent_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"podagent/agent/container"
	"podagent/agent/container/fake"
)

// labelledPod declares the pod and the Service "web", with that label.
func labelledPod(app, members string) string {
	_, service := labelled(app, 8080, "")
	return service + "---\n{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {app: " + app + "}}, spec: {containers: [{name: c, " + members + "}]}}\n"
}

// hideSandbox fails every look at a pod's sandbox.
func (w *world) hideSandbox(pod string) {
	w.runtime.Intercept(func(_ context.Context, call fake.Call) error {
		if call.Method == "SandboxStatus" && call.Pod == pod {
			return container.ErrUnavailable
		}
		return nil
	})
}

func TestServiceOutlastsAPodThatCannotBeInspected(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(labelledPod("web", "image: app:1")))
		before := w.routed("web")
		w.restart(func() { w.hideSandbox("web") })
		w.pass(time.Minute)
		if got := w.routed("web"); len(got) != 1 || got[0] != before[0] {
			w.Fatalf("the Service leads to %v; want %v", got, before)
		}
	})
}

func TestServiceFollowsAPodBackToItsOldLabels(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(labelledPod("web", "image: app:1")))
		// The old container stays ready for a moment under the new labels.
		mend := w.refuse("KillContainer")
		w.post(labelledPod("site", "image: app:1, "+unstartable))
		w.pass(time.Second)
		mend()
		w.pass(time.Hour)
		w.expectRouted("app:1", 8080)
	})
}

func TestStatefulSetRemakesAPodThatWasStoppedForAnEarlierEdit(t *testing.T) {
	scenario(t, func(w *world) {
		declare := workloadOf("StatefulSet", "serviceName: web", "replicas: 2")
		w.writeFile("web.yaml", word("red")+declare("", "image: app:1", readsWord))
		w.pass(time.Minute)
		w.refuse("RemovePod")
		w.writeFile("web.yaml", word("red")+declare("", "image: app:2", readsWord))
		w.pass(time.Second)
		// The last of web-1 goes while the controller waits to see web-0.
		w.restart(func() {
			w.dir.files["web.yaml"] = word("red") + declare("", "image: absent:1", readsWord)
			w.hideSandbox("web-0")
		})
		w.pass(5 * time.Second)
		w.runtime.Intercept(nil)
		w.pass(time.Minute)
		w.expectServing(2, "app:1", "red")
	})
}

func TestMovedServiceIsEditedTogetherWithItsPods(t *testing.T) {
	scenario(t, func(w *world) {
		deployment, service := labelled("web", 8080, "image: app:1")
		w.writeFile("pods.yaml", deployment)
		w.writeFile("service.yaml", service)
		w.pass(time.Minute)
		deployment, service = labelled("site", 8080, "image: app:2")
		delete(w.dir.files, "service.yaml")
		w.writeFile("pods.yaml", deployment+service)
		for range 10 {
			if w.pass(time.Second); len(w.routed("web")) == 0 {
				w.Fatal("the Service leads nowhere")
			}
			// The directory stays busy, as in a checkout.
			w.rescan()
		}
		w.pass(time.Minute)
		w.expectRouted("app:2", 8080)
	})
}

func TestNewSelectorWaitsForTheRefusedFileOfItsPods(t *testing.T) {
	scenario(t, func(w *world) {
		declare := func(app, image, typo string) {
			deployment, service := labelled(app, 8080, "image: "+image)
			w.dir.files["service.yaml"] = service
			w.writeFile("pods.yaml", deployment+typo)
			w.pass(time.Hour)
		}
		declare("web", "app:1", "")
		declare("site", "app:2", "]")
		w.expectRouted("app:1", 8080)
		w.restart(w.powerCut)
		w.pass(time.Hour)
		w.expectRouted("app:1", 8080)
		declare("site", "app:2", "")
		w.expectRouted("app:2", 8080)
	})
}

func TestServiceFindsPodsThatStoppedBetweenTwoRelabellings(t *testing.T) {
	scenario(t, func(w *world) {
		declare := func(app, image string) {
			_, service := labelled(app, 8080, "")
			w.post(service + object("apps/v1", "Deployment", "web", "strategy: {type: Recreate}", "selector: {matchLabels: {app: "+app+"}}", template(app, "", "image: "+image)))
		}
		declare("first", "app:1")
		w.pass(time.Minute)
		declare("second", "app:2")
		w.pass(500 * time.Millisecond)
		declare("third", "absent:1")
		w.pass(time.Hour)
		w.expectRouted("app:2", 8080)
		w.restart(w.powerCut)
		w.pass(time.Hour)
		w.expectRouted("app:2", 8080)
	})
}

func TestRevisionThatHalfStartedIsNothingToGoBackTo(t *testing.T) {
	scenario(t, func(w *world) {
		declare := stopsFirst["Recreate"]
		w.wait(w.post(word("red") + declare("", "image: app:1", readsWord)))
		w.post(declare("initContainers: [{name: side, image: app:2, restartPolicy: Always}], ", "image: app:1", unstartable))
		w.pass(600 * time.Millisecond)
		w.post(declare("", "image: app:1", unstartable))
		w.pass(time.Hour)
		w.expectServing(1, "app:1", "red")
	})
}

func TestServiceFindsThePortOfPodsThatStoppedBetweenTwoEdits(t *testing.T) {
	for _, apps := range [][]string{{"first", "second", "third"}, {"web", "web", "web"}} {
		scenario(t, func(w *world) {
			for i, image := range []string{"app:1", "app:2", "absent:1"} {
				deployment, service := labelled(apps[i], 8080+i, "image: "+image)
				w.post(service + strings.Replace(deployment, "spec: {", "spec: {strategy: {type: Recreate}, ", 1))
				w.pass([]time.Duration{time.Minute, 500 * time.Millisecond, time.Hour}[i])
			}
			w.expectRouted("app:2", 8081)
			w.restart(w.powerCut)
			w.pass(time.Hour)
			w.expectRouted("app:2", 8081)
		})
	}
}
