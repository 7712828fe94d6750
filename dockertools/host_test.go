package dockertools

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"podagent/agent/container"
)

func TestSocketWithoutPermission(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if err := os.Chmod(socket, 0); err != nil {
		t.Fatal(err)
	}
	docker, err := New(Options{Owner: testOwner, Endpoint: socket})
	if err != nil {
		t.Fatal(err)
	}
	// Root ignores the mode, so dial as nobody, on a thread that ends with the dial.
	docker.engine.transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		runtime.LockOSThread()
		_ = unix.Setfsuid(65534)
		return docker.engine.endpoint.dial(ctx, network, address)
	}
	_, err = docker.Version(t.Context())
	if !errors.Is(err, container.ErrPermission) || !errors.Is(err, container.ErrUnavailable) || !strings.Contains(err.Error(), "group") {
		t.Errorf("got %v", err)
	}
}

func TestEngineOverTLS(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Api-Version", "1.47")
		fmt.Fprint(w, `{"Version":"27.5.1"}`)
	}))
	defer server.Close()
	trust := server.Client().Transport.(*http.Transport).TLSClientConfig
	docker := &Runtime{engine: newEngine(endpoint{network: "tcp", address: server.Listener.Addr().String(), tls: trust}, time.Minute)}
	defer docker.Close()
	if version, err := docker.Version(t.Context()); version.Version != "27.5.1" {
		t.Errorf("got %+v, %v", version, err)
	}
}
