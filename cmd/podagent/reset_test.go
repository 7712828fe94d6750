package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"podagent/dockertools"
)

func TestResetSaysWhyTheNetworkStays(t *testing.T) {
	// The name follows from the owner.
	const owner, network = "/var/lib/podagent", "podagent-26a0977d1992"
	for _, test := range []struct{ name, containers, want string }{
		{"in use", `[{"Names":["/web"]},{"Names":["/db"]}]`, "which other containers use: db, web"},
		{"empty", `[]`, "although no container runs on it"},
		{"unknown", `not JSON`, "which Docker refuses to remove: cannot list the containers"},
	} {
		t.Run(test.name, func(t *testing.T) {
			routes := http.NewServeMux()
			routes.HandleFunc("/_ping", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Api-Version", "1.41")
			})
			routes.HandleFunc("GET /v1.41/networks", func(w http.ResponseWriter, _ *http.Request) {
				_, _ = io.WriteString(w, `[{"Id":"n1","Name":"`+network+`"}]`)
			})
			routes.HandleFunc("DELETE /v1.41/networks/n1", func(w http.ResponseWriter, _ *http.Request) {
				http.Error(w, "has active endpoints", http.StatusForbidden)
			})
			routes.HandleFunc("GET /v1.41/containers/json", func(w http.ResponseWriter, r *http.Request) {
				if got := r.FormValue("filters"); got != `{"network":{"`+network+`":true}}` {
					t.Errorf("containers are selected by %s", got)
				}
				_, _ = io.WriteString(w, test.containers)
			})
			engine := httptest.NewServer(routes)
			defer engine.Close()
			t.Setenv("DOCKER_TLS_VERIFY", "")
			docker, err := dockertools.New(dockertools.Options{Owner: owner, Endpoint: "tcp://" + engine.Listener.Addr().String()})
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = docker.Close() }()

			if err := removeNetwork(t.Context(), docker, io.Discard); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
