package server

import (
	"net/http"
	"testing"
)

func BenchmarkPodInfo(b *testing.B) {
	s := serve(b, newFake())
	b.ReportAllocs()
	for b.Loop() {
		s.want(http.StatusOK, "GET /podInfo?podID=web")
	}
}
