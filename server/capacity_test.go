package server

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"podagent/agent/container/fake"
)

const followRequest = "GET /containerLogs/web/app?follow=true HTTP/1.1\r\nHost: localhost\r\n\r\n"

func small(s *Server) {
	s.limits = limits{connections: 8, adminCalls: 3, longRunning: 2}
	s.timeouts.Header, s.timeouts.Request, s.timeouts.Idle = time.Hour, time.Hour, time.Hour
}

func serveEndlessLogs(t *testing.T) *testServer {
	fake := newFake()
	fake.logs = func(context.Context) io.ReadCloser { return io.NopCloser(rand.Reader) }
	return serve(t, fake, small)
}

func (s *testServer) begin(request string) (net.Conn, *http.Response) {
	conn := s.dial(request)
	return conn, must(http.ReadResponse(bufio.NewReader(conn), nil))
}

func TestACrowdShutsNobodyOut(t *testing.T) {
	for name, opening := range map[string]string{
		"silent":        "",
		"half a header": "GET /healthz HTTP/1.1\r\n",
		"half a hello":  "\x16\x03",
		"half a body":   "POST /stats HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nx",
		"refused":       "POST /manifests HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer no\r\nContent-Length: 9\r\n\r\nx",
		"idle":          "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			s := serveEndlessLogs(t)
			follower, log := s.begin(followRequest)
			ended := make(chan error, 40)
			for range cap(ended) {
				conn := s.dial(opening)
				go func() {
					_, err := io.ReadAll(conn)
					ended <- err
				}()
			}
			for range cap(ended) - (s.limits.connections - 1) {
				if err := <-ended; errors.Is(err, os.ErrDeadlineExceeded) {
					t.Fatal("more connections than the limit stay open")
				}
			}
			s.want(http.StatusOK, "GET /healthz")
			s.want(http.StatusOK, "POST /manifests x")
			// More than the sockets can have buffered.
			if _, err := io.CopyN(io.Discard, log.Body, 16<<20); err != nil {
				t.Errorf("the followed log was cut: %v", err)
			}
			check(follower.Close())
		})
	}
}

func TestCallsThatNeverEndLeaveRoomForOthers(t *testing.T) {
	s := serveEndlessLogs(t)
	first, _ := s.begin(followRequest)
	second, _ := s.begin(followRequest)
	defer second.Close()
	if _, got := s.begin(followRequest); got.StatusCode != http.StatusTooManyRequests {
		t.Fatalf("a third followed log got %s", got.Status)
	}
	s.want(http.StatusOK, "POST /manifests x")

	// The server asks for the body once the call has its slot.
	slow, _ := s.begin("POST /manifests HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n")
	defer slow.Close()
	s.wantError(http.StatusTooManyRequests, "3 administrative calls", "GET /events")
	s.want(http.StatusOK, "GET /healthz")
	s.want(http.StatusOK, "GET /pods")

	check(first.Close())
	for deadline := time.Now().Add(time.Minute); s.send(s.request("GET /events")).status != http.StatusOK; {
		if time.Now().After(deadline) {
			t.Fatal("a client that left keeps its slot")
		}
	}
}

func TestWatchesCountAmongTheCallsThatAreNeverCut(t *testing.T) {
	s, _ := serveView(t, t.TempDir(), fake.New(), small)
	watch := func() {
		conn, got := s.begin("GET /api/v1/pods?watch=1 HTTP/1.1\r\nHost: localhost\r\n\r\n")
		t.Cleanup(func() { _ = conn.Close() })
		if got.StatusCode != http.StatusOK {
			t.Fatalf("a watch got %s", got.Status)
		}
	}
	watch()
	watch()
	slow, _ := s.begin("POST /manifests HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n")
	defer slow.Close()
	s.wantError(http.StatusTooManyRequests, "3 administrative calls", "GET /events")
	s.want(http.StatusOK, "GET /healthz")
}
