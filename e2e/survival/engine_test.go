//go:build e2e

package survival

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// engine leads to Docker, whatever host a request names.
var engine = &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://"))
}}

type listed struct {
	Names  []string
	State  string
	Labels map[string]string
}

// containers lists the agent's containers and sandboxes, of the pods whose names begin as given.
func (r rig) containers(prefixes ...string) []listed {
	r.Helper()
	filters := url.QueryEscape(fmt.Sprintf(`{"label":["podagent.owner=%s"]}`, r.Root))
	response, err := (&http.Client{Transport: engine}).Get("http://docker/containers/json?all=1&filters=" + filters)
	r.Must(err)
	defer func() { _ = response.Body.Close() }()
	var all []listed
	r.Must(json.NewDecoder(response.Body).Decode(&all))
	return slices.DeleteFunc(all, func(c listed) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(c.Labels["io.kubernetes.pod.name"], prefix) })
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// interpose gives each of the agent's calls to carry, which passes it on to engine.
func (r rig) interpose(carry roundTripper) {
	r.Helper()
	socket := filepath.Join(r.Dir, "docker.sock")
	listener, err := net.Listen("unix", socket)
	r.Must(err)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: &httputil.ReverseProxy{
		Rewrite:   func(request *httputil.ProxyRequest) { request.SetURL(&url.URL{Scheme: "http", Host: "docker"}) },
		Transport: carry, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}}
	go func() { _ = server.Serve(listener) }()
	r.Cleanup(func() { _ = server.Close() })
	r.Flags = append(r.Flags, "-docker_endpoint", "unix://"+socket)
}
