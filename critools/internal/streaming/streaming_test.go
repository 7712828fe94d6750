package streaming_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"podagent/agent/container"
	"podagent/critools/internal/streaming"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

var quiet = container.Streams{Stdout: io.Discard, Stderr: io.Discard}

func serve(t *testing.T, handler http.HandlerFunc) streaming.Target {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return streaming.Target{URL: server.URL + "/exec/token", Timeout: time.Minute}
}

// serveStreams calls act once count streams are open, and then hangs up.
func serveStreams(t *testing.T, count int, act func(streams map[string]httpstream.Stream)) streaming.Target {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(httpstream.HeaderProtocolVersion, r.Header.Get(httpstream.HeaderProtocolVersion))
		streams, replies := map[string]httpstream.Stream{}, make(chan func(), count)
		conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
			replies <- func() { <-replied; streams[stream.Headers().Get("streamType")] = stream }
			return nil
		})
		defer conn.Close()
		for range count {
			(<-replies)()
		}
		act(streams)
	})
}

func TestHowACommandEnds(t *testing.T) {
	for message, want := range map[string]string{
		`{"status":"Success"}`: "",
		`{"status":"Failure","details":{"causes":[{"reason":"ExitCode","message":"7"}]}}`: "exited with code 7",
		`{"status":"Failure","message":"no such\nfile"}`:                                  "no such",
		`garbled`: `"garbled"`,
		``:        "lost the connection",
	} {
		err := serveStreams(t, 3, func(streams map[string]httpstream.Stream) {
			_, _ = io.WriteString(streams["error"], message)
		}).Command(t.Context(), quiet, true)
		if (err == nil) != (want == "") || errors.Is(err, container.ErrUnavailable) != (message == "") ||
			err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n")) {
			t.Errorf("%s: got %v, want %q", message, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestCancelWhileTheServerDoesNotRead(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	streams := quiet
	streams.Stdin = endless{}
	err := serveStreams(t, 4, func(streams map[string]httpstream.Stream) {
		_, _ = io.CopyN(io.Discard, streams["stdin"], 1<<20)
		cancel()
		<-t.Context().Done()
	}).Command(ctx, streams, true)
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestServersThatCannotBeUsed(t *testing.T) {
	hung := serve(t, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	hung.Timeout = 10 * time.Millisecond
	older := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusSwitchingProtocols) })
	for want, target := range map[string]streaming.Target{
		"no answer within 10ms": hung,
		"answered 404":          serve(t, http.NotFound),
		"does not speak":        older,
		"http://host:port":      {URL: "/exec/token"},
	} {
		err := target.Port(t.Context(), 80, quiet)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "token") {
			t.Errorf("got %v, want %q and no token", err, want)
		}
	}
}
