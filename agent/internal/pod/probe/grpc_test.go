package probe

import (
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
)

func serveGRPC(t *testing.T, server *grpc.Server) int32 {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return int32(listener.Addr().(*net.TCPAddr).Port)
}

// The probe has its own client, so it is held against the real server.
func TestGRPC(t *testing.T) {
	server, checks := grpc.NewServer(), health.NewServer()
	grpc_health_v1.RegisterHealthServer(server, checks)
	long := strings.Repeat("x", 300)
	checks.SetServingStatus(long, grpc_health_v1.HealthCheckResponse_SERVING)
	checks.SetServingStatus("down", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	checks.SetServingStatus("unsure", grpc_health_v1.HealthCheckResponse_UNKNOWN)
	port, bare := serveGRPC(t, server), serveGRPC(t, grpc.NewServer())

	for _, test := range []struct {
		port          int32
		service, want string
	}{
		{port, "", ""},
		{port, long, ""},
		{port, "down", "not SERVING"},
		{port, "unsure", "not SERVING"},
		{port, "absent", "does not know the service"},
		{bare, "", "does not implement"},
	} {
		err := (&Target{IP: "127.0.0.1"}).checkHealth(t.Context(), &corev1.GRPCAction{Port: test.port, Service: &test.service})
		if (err == nil) != (test.want == "") || (err != nil && !strings.Contains(err.Error(), test.want)) {
			t.Errorf("service %.10q: %v; want %q", test.service, err, test.want)
		}
	}
}
