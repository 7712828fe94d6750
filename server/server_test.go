package server

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"podagent/agent"
)

func patientShutdown(s *Server) { s.timeouts.Shutdown = time.Minute }

func (s *testServer) dial(opening string) net.Conn {
	conn := must(net.Dial("tcp", s.gate.Addr().String()))
	s.t.Cleanup(func() { _ = conn.Close() })
	check(conn.SetDeadline(time.Now().Add(time.Minute)))
	must(io.WriteString(conn, opening))
	return conn
}

func TestSlowAndIdleClientsAreDropped(t *testing.T) {
	const soon = 50 * time.Millisecond
	header := func(s *Server) { s.timeouts.Header = soon }
	for name, test := range map[string]struct {
		shorten       func(*Server)
		opening, want string
	}{
		"silent":        {header, "", ""},
		"half a header": {header, "GET /healthz HTTP/1.1\r\n", ""},
		"half a hello":  {header, "\x16\x03", ""},
		"half a body":   {func(s *Server) { s.timeouts.Request = 4 * soon }, "POST /manifests HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nx", "HTTP/1.1 408"},
		"idle":          {func(s *Server) { s.timeouts.Idle = soon }, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n", "HTTP/1.1 200"},
	} {
		got, err := io.ReadAll(serve(t, newFake(), test.shorten).dial(test.opening))
		if err != nil || !strings.HasPrefix(string(got), test.want) {
			t.Errorf("%s: got %q, %v; want %q and a hang-up", name, got, err, test.want)
		}
	}
}

// endlessLog tells when it is closed.
type endlessLog struct {
	io.Reader
	closed chan struct{}
}

func (l endlessLog) Close() error {
	close(l.closed)
	return nil
}

func TestAClientThatStopsReading(t *testing.T) {
	start := func(query string, adjust func(*Server)) (*testServer, endlessLog) {
		fake, log := newFake(), endlessLog{rand.Reader, make(chan struct{})}
		fake.logs = func(context.Context) io.ReadCloser { return log }
		s := serve(t, fake, adjust)
		must(s.dial("GET /containerLogs/web/app" + query + " HTTP/1.1\r\nHost: localhost\r\n\r\n").Read(make([]byte, 1)))
		return s, log
	}
	t.Run("is dropped", func(*testing.T) {
		_, log := start("", func(s *Server) { s.timeouts.Write = 200 * time.Millisecond })
		<-log.closed
	})
	t.Run("does not hold up a shutdown", func(*testing.T) {
		s, log := start("?follow=true", func(s *Server) { s.timeouts.Shutdown = time.Millisecond })
		s.stop()
		<-log.closed
	})
}

func TestAWaitOutlastsTheTimeouts(t *testing.T) {
	fake := newFake()
	fake.wait = func(ctx context.Context) []agent.Unsettled {
		<-ctx.Done()
		return unsettled
	}
	s := serve(t, fake, func(s *Server) { s.timeouts.Request, s.timeouts.Write = 300*time.Millisecond, 300*time.Millisecond })
	s.wantError(http.StatusGatewayTimeout, "not settled after 400ms", "POST /manifests?wait=400ms x")
}

func TestFilesAndPostsTravelOverTLS(t *testing.T) {
	s := serve(t, newFake())
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(s.config.RootDir + "/tls/cert.pem")))
	s.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	content := strings.Repeat("line\n", 50_000)
	check(os.WriteFile(s.config.LogDir+"/big", []byte(content), 0o600))
	for line, want := range map[string]string{"GET /logs/big": content, "POST /manifests " + content: `"created"`} {
		request := s.request(line)
		request.URL.Scheme = "https"
		if got := s.send(request); !strings.Contains(got.body, want) {
			t.Errorf("%.20s: got %d %.100s", line, got.status, got.body)
		}
	}
}

func TestAPanicIsA500(t *testing.T) {
	fake := newFake()
	fake.exec = func(context.Context, int) ([]byte, error) { panic("boom") }
	s, logged := serve(t, fake), watchLog()
	if got := s.wantError(http.StatusInternalServerError, "internal error", "GET /run/web/app?cmd=id"); strings.Contains(got.body, "boom") {
		t.Errorf("the client was shown the cause: %s", got.body)
	}
	s.want(http.StatusOK, "GET /healthz")
	if got := logged(); !strings.Contains(got, "boom") || !strings.Contains(got, "goroutine") {
		t.Errorf("the log has no cause and stack: %s", got)
	}
}

func TestRequestLog(t *testing.T) {
	for verbosity, wantReads := range map[string]bool{"0": false, "2": true} {
		check(flag.Set("v", verbosity))
		fake := newFake()
		fake.exec = func(context.Context, int) ([]byte, error) { return nil, errors.New("cannot start " + secret) }
		s, logged := serve(t, fake, patientShutdown), watchLog()
		s.want(http.StatusOK, "POST /manifests?dryRun=true "+secret, s.bearer("admin"))
		s.want(http.StatusInternalServerError, "GET /run/web/app?cmd="+secret)
		s.want(http.StatusBadRequest, "GET /run/web/app?cmd=%"+secret)
		s.want(http.StatusUnauthorized, "GET /pods/a%0Aforged/b", "Authorization: Bearer "+secret)
		s.want(http.StatusOK, "GET /podInfo?podID=web&token="+s.token("admin"))
		s.stop()
		got := logged()
		for _, want := range []string{"POST /manifests?dryRun=true 200 in ", "(admin token)", "GET /run/web/app 500", "GET /pods/a%0Aforged/b 401", "no valid token"} {
			if !strings.Contains(got, want) {
				t.Errorf("-v=%s: the log lacks %q:\n%s", verbosity, want, got)
			}
		}
		if strings.Contains(got, "GET /podInfo?podID=web 200") != wantReads {
			t.Errorf("-v=%s: want reads logged = %v:\n%s", verbosity, wantReads, got)
		}
		if strings.Contains(got, secret) || strings.Contains(got, "%hu") || strings.Contains(got, s.token("admin")) {
			t.Errorf("-v=%s: the log holds a secret:\n%s", verbosity, got)
		}
	}
	check(flag.Set("v", "0"))
}
