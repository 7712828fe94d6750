package critools

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/internal/testkit"
)

func TestBadEndpoints(t *testing.T) {
	for _, endpoint := range []string{"", "tcp://127.0.0.1:1", "unix://relative", "containerd.sock"} {
		wantError(t, failure(New(Options{Endpoint: endpoint, Owner: "/owner"})), nil, "absolute path")
	}
}

func TestErrorClasses(t *testing.T) {
	f, r := startFake(t, Options{})
	for _, test := range []struct {
		code       codes.Code
		said, want string
		class      error
	}{
		{codes.Unavailable, "going down", "going down", container.ErrUnavailable},
		{codes.Unknown, "server is not initialized yet", "initialized", container.ErrUnavailable},
		{codes.Unimplemented, "unknown service runtime.v1.RuntimeService", "disabled_plugins", container.ErrUnavailable},
		{codes.NotFound, "gone", "gone", container.ErrNotFound},
		{codes.Internal, "two\nlines", `two\nlines`, nil},
	} {
		f.on("Version", refuse(test.code, test.said))
		wantError(t, failure(r.Version(t.Context())), test.class, test.want)
	}
}

func TestHungCallEnds(t *testing.T) {
	f, r := startFake(t, Options{Timeout: 100 * time.Millisecond})
	f.on("Version", hang)
	wantError(t, failure(r.Version(t.Context())), container.ErrUnavailable, "did not answer Version within 100ms")
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	wantError(t, failure(r.Version(ctx)), context.DeadlineExceeded, "")
}

func TestDeadlinesAreLengthened(t *testing.T) {
	f, r := startFake(t, Options{Timeout: 10 * time.Minute})
	allowed := make(chan time.Duration, 1)
	for _, method := range []string{"RunPodSandbox", "ExecSync", "StopContainer"} {
		f.on(method, func(ctx context.Context, serve func() error) error {
			deadline, _ := ctx.Deadline()
			allowed <- time.Until(deadline).Round(10 * time.Minute)
			return serve()
		})
	}
	want := func(what string, minutes int) {
		if got := <-allowed; got != time.Duration(minutes)*time.Minute {
			t.Errorf("%s gets %v, want %d minutes", what, got, minutes)
		}
	}
	id := runApp(t, r)
	want("a change", 10)
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	must(r.Exec(ctx, id, []string{"true"}, 0))(t)
	want("a command", 70)
	check(t, r.KillContainer(t.Context(), id, 2*time.Hour))
	want("a stop", 130)
}

func TestReceiveLimit(t *testing.T) {
	f, r := startFake(t, Options{})
	id := runApp(t, r)
	f.edit(func() { f.output = make([]byte, 15<<20) })
	if output := must(r.Exec(t.Context(), id, []string{"yes"}, 10))(t); len(output) != 10 {
		t.Errorf("got %d bytes", len(output))
	}
	f.edit(func() { f.output = make([]byte, 16<<20) })
	wantError(t, failure(r.Exec(t.Context(), id, []string{"yes"}, 10)), nil, "16 MiB")
}

func TestReconnectTellsThePodCIDRAgain(t *testing.T) {
	subnet := netip.MustParsePrefix("10.9.0.0/24")
	f, r := startFake(t, Options{PodCIDR: subnet})
	stream := must(r.Events(t.Context()))(t)
	testkit.Eventually(t, "the subnet is told", func() bool { return r.toldAt.Load() != 0 })
	if got := must(r.PodNetwork(t.Context(), netip.Prefix{}))(t); got != subnet || len(f.sent("UpdateRuntimeConfig")) != 1 {
		t.Errorf("got %v after %v", got, f.sent("UpdateRuntimeConfig"))
	}

	f.server.Stop()
	wantError(t, failure(stream.Next()), container.ErrUnavailable, f.socket)
	testkit.Eventually(t, "the cause is named", func() bool {
		err := failure(r.Events(t.Context()))
		return errors.Is(err, container.ErrUnavailable) && contains(err, "no such socket")
	})
	f.listen(t)
	testkit.Eventually(t, "the connection is back", func() bool { return failure(r.Events(t.Context())) == nil })
	testkit.Eventually(t, "the subnet is told again", func() bool { return len(f.sent("UpdateRuntimeConfig")) == 2 })
	if told := f.sent("UpdateRuntimeConfig")[1].(*runtimeapi.UpdateRuntimeConfigRequest); told.RuntimeConfig.NetworkConfig.PodCidr != subnet.String() {
		t.Errorf("told %v", told)
	}
}

func TestStalledPullGetsLongerEachTime(t *testing.T) {
	f, r := startFake(t, Options{Timeout: 20 * time.Millisecond})
	f.on("PullImage", hang)
	for _, patience := range []string{"40ms", "80ms"} {
		wantError(t, r.PullImage(t.Context(), "registry.test/app", &container.Login{}, nil), nil, "no sign of progress for "+patience)
	}
}

func TestPullKeepsItsLoginToItself(t *testing.T) {
	f, r := startFake(t, Options{})
	f.on("PullImage", refuse(codes.Unknown, "hunter2 is wrong"))
	wantError(t, r.PullImage(t.Context(), "registry.test/app", &container.Login{Username: "u", Password: "hunter2"}, nil), nil, "[redacted] is wrong")
	if sent := f.sent("PullImage")[0].(*runtimeapi.PullImageRequest); sent.Auth.Password != "hunter2" || sent.Auth.ServerAddress != "https://registry.test" {
		t.Errorf("sent %v", sent)
	}
}

func TestANetworkThatCannotBeTakenDownIsReportedAtOnce(t *testing.T) {
	f, r := startFake(t, Options{})
	id := must(r.RunPod(t.Context(), webConfig()))(t)
	f.on("RemovePodSandbox", refuse(codes.Unknown, `failed to forcibly stop sandbox "5a": failed to destroy network for sandbox "5a": no such plugin`))
	wantError(t, r.RemovePod(t.Context(), id), nil, "no such plugin")
	// tearDown repeats it once.
	if tries := len(f.sent("RemovePodSandbox")); tries != 2 {
		t.Errorf("the cause came after %d tries", tries)
	}
}
