package server

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"podagent/agent/container"
)

func TestRunReturnsOutputAndExitCode(t *testing.T) {
	full := strings.Repeat("x", maxRunOutput)
	cut := full + "\n[podagent: output cut at 1048576 bytes]\n"
	for _, test := range []struct {
		output                  string
		exit, status            int
		body, code, isTruncated string
	}{
		{"<html>", 0, http.StatusOK, "<html>", "0", ""},
		{"no such file", 2, http.StatusInternalServerError, "no such file", "2", ""},
		{full, 0, http.StatusOK, full, "0", ""},
		{full + "more", 0, http.StatusOK, cut, "0", "true"},
		{full + "more", 1, http.StatusInternalServerError, cut, "1", "true"},
	} {
		fake := newFake()
		fake.exec = func(_ context.Context, limit int) ([]byte, error) {
			output := []byte(test.output[:min(limit, len(test.output))])
			if test.exit != 0 {
				return nil, &container.ExitError{Code: test.exit, Output: output}
			}
			return output, nil
		}
		got := serve(t, fake).want(test.status, "POST /run/web/app?cmd=x")
		wantText(t, got, test.body)
		if got.Get("X-Exit-Code") != test.code || got.Get("X-Output-Truncated") != test.isTruncated {
			t.Errorf("%d bytes, exit %d: got the headers %v", len(test.output), test.exit, got.Header)
		}
	}
}

func TestRunTimesOut(t *testing.T) {
	fake := newFake()
	fake.exec = func(ctx context.Context, _ int) ([]byte, error) {
		<-ctx.Done()
		return nil, container.ErrUnavailable
	}
	serve(t, fake).wantError(http.StatusGatewayTimeout, "did not end within 1ms", "POST /run/web/app?cmd=x&timeout=1ms")
}

func TestRunRefusesAPathThatFitsTwoPods(t *testing.T) {
	fake := newFake()
	fake.pods = append(fake.pods, newPod("web", "u1", "u3"), newPod("default", "default", "default"))
	s := serve(t, fake)
	s.wantError(http.StatusConflict, "both web.default.file and u1.web.file", "POST /run/web/u1/app?cmd=id")
	s.want(http.StatusOK, "POST /run/default/default/app?cmd=id")
}
