package server

import (
	"net/http"
	"runtime"
	"strings"
	"testing"

	"podagent/internal/testkit"
)

func TestPodInfoIsKeptWithItsObject(t *testing.T) {
	var infos podInfos
	pod := newPod("default", "web", "u1")
	first := must(infos.encode(pod))
	if again := must(infos.encode(pod)); &again[0] != &first[0] {
		t.Error("an unchanged pod was encoded again")
	}
	pod.Object = pod.Object.DeepCopy()
	pod.Object.Status.PodIP = "192.0.2.8"
	if got := string(must(infos.encode(pod))); !strings.Contains(got, "192.0.2.8") {
		t.Errorf("after a change of address: got %s", got)
	}
	testkit.Eventually(t, "the replies go with their objects", func() bool {
		runtime.GC()
		for range infos.bodies.Range {
			return false
		}
		return true
	})
}

func BenchmarkPodInfo(b *testing.B) {
	s := serve(b, newFake())
	b.ReportAllocs()
	for b.Loop() {
		s.want(http.StatusOK, "GET /podInfo?podID=web")
	}
}
