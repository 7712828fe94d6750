package server

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/source"
	"podagent/manifests"
)

func TestPodReplies(t *testing.T) {
	fake := newFake()
	fake.pods = fake.pods[:1]
	s := serve(t, fake)
	wantGolden(t, "podinfo", s.want(http.StatusOK, "GET /podInfo?podID=web&UUID=u1"))
	wantGolden(t, "pods", s.want(http.StatusOK, "GET /pods"))
	wantGolden(t, "claims", s.want(http.StatusOK, "GET /claims"))
	wantGolden(t, "pod-read-token", s.want(http.StatusOK, "GET /pods/default/web", s.bearer("read")))
	if diff := cmp.Diff(newFake().pods[0].Object, fake.pods[0].Object); diff != "" {
		t.Errorf("the shared snapshot was changed:\n%s", diff)
	}
}

func TestAContainerNamedNetTakesTheKeyAndTheAddress(t *testing.T) {
	fake := newFake()
	fake.pods[0].Object.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "net", Image: "mine"}}
	got := serve(t, fake).want(http.StatusOK, "GET /podInfo?podID=web").body
	if want := `{"net":{"state":{"waiting":{"reason":""}},"restartCount":0,"podIP":"192.0.2.7","image":"mine"}}` + "\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEmptyListsAreNotNull(t *testing.T) {
	s := serve(t, &fakeAgent{})
	for _, path := range []string{"/pods", "/events", "/manifests"} {
		if got := s.want(http.StatusOK, "GET "+path).body; !strings.Contains(got, `"items":[]`) {
			t.Errorf("%s: got %s", path, got)
		}
	}
}

func TestEvents(t *testing.T) {
	fake := newFake()
	for _, about := range [][2]string{{"default", "web"}, {"shop", "web"}, {"shop", "db"}} {
		object := corev1.ObjectReference{Kind: "Pod", Namespace: about[0], Name: about[1]}
		fake.events = append(fake.events, corev1.Event{InvolvedObject: object, Reason: "Started", Message: about[0] + "/" + about[1], LastTimestamp: noon})
	}
	s := serve(t, fake)
	wantGolden(t, "events", s.want(http.StatusOK, "GET /events?namespace=shop&pod=web"))
	for query, want := range map[string][]string{
		"":                {"default/web", "shop/web", "shop/db"},
		"?namespace=shop": {"shop/web", "shop/db"},
		"?pod=web":        {"default/web", "shop/web"},
	} {
		var list corev1.EventList
		check(json.Unmarshal([]byte(s.want(http.StatusOK, "GET /events"+query).body), &list))
		var got []string
		for _, event := range list.Items {
			got = append(got, event.Message)
		}
		if !cmp.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", query, got, want)
		}
	}
}

func TestManifests(t *testing.T) {
	fake := newFake()
	fake.manifests = []agent.Manifest{
		{Source: source.KindFile, Origin: "/etc/pods/web.yaml", State: agent.ManifestStale, Objects: []string{"default/web"},
			Errors: []manifests.Problem{{Origin: "/etc/pods/web.yaml", Line: 7, Field: "spec.containers[0].image", Message: "is required"}}},
		{Source: source.KindHTTP, Origin: "https://config.example/pods", State: agent.ManifestPending},
	}
	wantGolden(t, "manifests", serve(t, fake).want(http.StatusOK, "GET /manifests"))
}

func TestOpenRoutes(t *testing.T) {
	s := serve(t, newFake())
	wantText(t, s.want(http.StatusOK, "GET /healthz"), "ok")
	for path, want := range map[string]string{"/spec": `"num_cores":4`, "/stats/web": `"labels":{"io.kubernetes.pod.name":"web"}`} {
		if got := s.want(http.StatusOK, "GET "+path).body; !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s in it", path, got, want)
		}
	}
}
