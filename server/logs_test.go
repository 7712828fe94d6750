package server

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"podagent/agent/container"
)

// liveLog is a container's log that is silent until the test writes to it.
type liveLog struct {
	*io.PipeReader
	writer *io.PipeWriter
	closed chan struct{}
}

func newLiveLog(fake *fakeAgent) *liveLog {
	log := &liveLog{closed: make(chan struct{})}
	log.PipeReader, log.writer = io.Pipe()
	fake.logs = func(ctx context.Context) io.ReadCloser {
		context.AfterFunc(ctx, func() { log.writer.CloseWithError(ctx.Err()) })
		return log
	}
	return log
}

func (l *liveLog) Close() error {
	close(l.closed)
	return l.PipeReader.Close()
}

func (s *testServer) follow() *http.Response {
	return must(s.client.Do(s.request("GET /containerLogs/web/app?follow=true")))
}

func TestLogsArePlainText(t *testing.T) {
	wantText(t, serve(t, newFake()).want(http.StatusOK, "GET /containerLogs/web/app"), "<html>\n")
	fake := newFake()
	fake.logs = func(context.Context) io.ReadCloser { return http.NoBody }
	wantText(t, serve(t, fake).want(http.StatusOK, "GET /containerLogs/web/app"), "")
}

func TestFollowHasNoWriteTimeoutAndEndsWithTheClient(t *testing.T) {
	fake := newFake()
	log := newLiveLog(fake)
	// No write can meet this deadline.
	response := serve(t, fake, func(s *Server) { s.timeouts.Write = time.Nanosecond }).follow()
	lines := bufio.NewReader(response.Body)
	for _, line := range []string{"one\n", "two\n"} {
		must(io.WriteString(log.writer, line))
		if got := must(lines.ReadString('\n')); got != line {
			t.Errorf("got %q, want %q", got, line)
		}
	}
	check(response.Body.Close())
	<-log.closed
}

func TestFollowEndsCleanlyOnShutdown(t *testing.T) {
	fake := newFake()
	log := newLiveLog(fake)
	s := serve(t, fake, patientShutdown)
	response := s.follow()
	s.stop()
	<-log.closed
	if _, err := io.ReadAll(response.Body); err != nil {
		t.Errorf("the stream ended with %v", err)
	}
}

func TestABrokenLogDoesNotLookWhole(t *testing.T) {
	breakAfter := func(text string) *testServer {
		fake := newFake()
		fake.logs = func(context.Context) io.ReadCloser {
			return io.NopCloser(io.MultiReader(strings.NewReader(text), iotest.ErrReader(container.ErrUnavailable)))
		}
		return serve(t, fake)
	}
	breakAfter("").wantError(http.StatusServiceUnavailable, "runtime unavailable", "GET /containerLogs/web/app")
	if got, err := io.ReadAll(breakAfter("one\n").follow().Body); string(got) != "one\n" || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestNodeLogs(t *testing.T) {
	s := serve(t, newFake())
	dir, outside := s.config.LogDir, t.TempDir()
	check(os.WriteFile(outside+"/private", []byte(secret), 0o600))
	check(os.Mkdir(dir+"/app", 0o700))
	check(os.WriteFile(dir+"/app/index.html", []byte("<html>0123"), 0o600))
	check(os.WriteFile(dir+"/app/two\nlines", nil, 0o600))
	check(os.Symlink("app/index.html", dir+"/current"))
	check(os.Symlink(outside, dir+"/absolute"))
	upwards := must(filepath.Rel(dir, outside+"/private"))
	check(os.Symlink(upwards, dir+"/relative"))
	check(syscall.Mkfifo(dir+"/fifo", 0o600))

	for path, want := range map[string]string{
		"/logs":                "absolute\napp/\ncurrent\nfifo\nrelative\n",
		"/logs/app/":           "index.html\ntwo\\nlines\n",
		"/logs/app/index.html": "<html>0123",
		"/logs/current":        "<html>0123",
	} {
		wantText(t, s.want(http.StatusOK, "GET "+path), want)
	}
	wantText(t, s.want(http.StatusPartialContent, "GET /logs/current", "Range: bytes=-4"), "0123")
	s.wantError(http.StatusRequestedRangeNotSatisfiable, "range", "GET /logs/current", "Range: bytes=99-")

	for _, path := range []string{"relative", "absolute", "absolute/private", upwards, strings.ReplaceAll(upwards, "/", "%2F"), outside + "/private"} {
		s.wantError(http.StatusForbidden, "escapes", "GET /logs/"+path)
	}
	s.wantError(http.StatusForbidden, "not a regular file", "GET /logs/fifo")
	for _, path := range []string{"missing", "current/below", "fifo/below", "nul%00"} {
		s.wantError(http.StatusNotFound, "cannot serve", "GET /logs/"+path)
	}
	check(os.RemoveAll(dir))
	s.wantError(http.StatusNotFound, "-node_log_dir", "GET /logs/")
}
