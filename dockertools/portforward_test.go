package dockertools

import (
	"net"
	"os"
	"strings"
	"testing"

	"podagent/agent/container"
)

func TestPortForwardFallsBackToThePodsAddress(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dialer := podDialer{port: listener.Addr().(*net.TCPAddr).AddrPort().Port()}
	// The PID is another process's, as when the agent has a PID namespace of its own.
	sandbox := container.SandboxStatus{ID: container.ID(strings.Repeat("a", idLength)), PID: os.Getpid(), IP: "127.0.0.2"}
	conn, err := dialer.pod(t.Context(), sandbox)
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()

	listener.Close()
	if _, err := dialer.pod(t.Context(), sandbox); err == nil || !strings.Contains(err.Error(), "as root") {
		t.Errorf("got %v, want the remedy", err)
	}
}
