package probe

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestNetworkHandlers(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/broken", http.StatusFound)
		case r.URL.Path == "/elsewhere":
			http.Redirect(w, r, "http://"+strings.Replace(r.Host, "127.0.0.1", "localhost", 1)+"/broken", http.StatusFound)
		case r.URL.Path == "/broken", r.URL.Path == "/headers" && (r.Host != "shop" || r.URL.RawQuery != "a=b" || r.UserAgent() != "me"):
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	plain, secure, closed := httptest.NewServer(handler), httptest.NewTLSServer(handler), httptest.NewServer(handler)
	defer plain.Close()
	defer secure.Close()
	closed.Close()
	spec := &corev1.Container{}
	for name, server := range map[string]*httptest.Server{"plain": plain, "secure": secure, "closed": closed} {
		spec.Ports = append(spec.Ports, corev1.ContainerPort{Name: name, ContainerPort: int32(server.Listener.Addr().(*net.TCPAddr).Port)})
	}
	get := func(port, path string, scheme corev1.URIScheme, headers ...corev1.HTTPHeader) corev1.ProbeHandler {
		return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromString(port), Path: path, Scheme: scheme, HTTPHeaders: headers}}
	}
	connect := func(port string) corev1.ProbeHandler {
		return corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString(port)}}
	}

	for name, test := range map[string]struct {
		handler corev1.ProbeHandler
		want    string
	}{
		"ok":                 {get("plain", "/", ""), ""},
		"tls":                {get("secure", "/", corev1.URISchemeHTTPS), ""},
		"headers":            {get("plain", "headers?a=b", "", corev1.HTTPHeader{Name: "host", Value: "shop"}, corev1.HTTPHeader{Name: "user-agent", Value: "me"}), ""},
		"failing":            {get("plain", "/broken?token=secret", ""), "/broken: status 500"},
		"redirect":           {get("plain", "/moved", ""), "status 500"},
		"redirect elsewhere": {get("plain", "/elsewhere", ""), ""},
		"refused":            {get("closed", "/?token=secret", ""), "connection refused"},
		"tcp":                {connect("plain"), ""},
		"tcp refused":        {connect("closed"), "connection refused"},
	} {
		err := (&Target{IP: "127.0.0.1"}).check(t.Context(), test.handler, spec)
		if (err == nil) != (test.want == "") || errors.Is(err, errInconclusive) ||
			(err != nil && (!strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "secret"))) {
			t.Errorf("%s: %v; want %q", name, err, test.want)
		}
	}
	if err := (&Target{}).check(t.Context(), connect("plain"), spec); !errors.Is(err, errInconclusive) {
		t.Errorf("a pod that cannot be reached is blamed: %v", err)
	}
}

func TestHTTPHookPassesOnAnyReply(t *testing.T) {
	asked := make(chan http.Header, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Header
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	spec := &corev1.Container{Ports: []corev1.ContainerPort{{Name: "web", ContainerPort: int32(server.Listener.Addr().(*net.TCPAddr).Port)}}}
	run := func(scheme corev1.URIScheme) error {
		return (&Target{IP: "127.0.0.1"}).RunHook(t.Context(), &corev1.LifecycleHandler{HTTPGet: &corev1.HTTPGetAction{
			Port: intstr.FromString("web"), Scheme: scheme, HTTPHeaders: []corev1.HTTPHeader{{Name: "authorization", Value: "secret"}},
		}}, spec)
	}
	for scheme, want := range map[corev1.URIScheme]string{corev1.URISchemeHTTP: "secret", corev1.URISchemeHTTPS: ""} {
		if err := run(scheme); err != nil {
			t.Fatalf("%s: %v", scheme, err)
		}
		if got := (<-asked).Get("Authorization"); got != want {
			t.Errorf("%s: the credentials are %q in plain text; want %q", scheme, got, want)
		}
	}
	server.Close()
	if err := run(corev1.URISchemeHTTP); err == nil {
		t.Error("it passed with no reply")
	}
}
