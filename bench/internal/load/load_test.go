package load

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestARefusalIsAnErrorAndNotAnAnswer(t *testing.T) {
	routes := http.NewServeMux()
	routes.HandleFunc("/ok", func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewServer(routes)
	defer server.Close()
	// With no time, each connection makes one request.
	apply := func(path string) Outcome {
		return Apply(t.Context(), server.Listener.Addr().String(), []string{path}, 3, 0)
	}
	if got := apply("/ok"); got.PerSecond == 0 || got.Errors != 0 {
		t.Errorf("200 gave %+v", got)
	}
	if got := apply("/missing"); got.PerSecond != 0 || got.Errors != 3 {
		t.Errorf("404 gave %+v", got)
	}
}
