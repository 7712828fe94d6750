package server

import (
	"net/http"
	"os"
	"strings"
	"testing"
)

func TestEveryFileOfThePageIsServedUnderItsPolicy(t *testing.T) {
	s := serve(t, newFake())
	for _, file := range must(os.ReadDir("internal/page/files")) {
		path := strings.Replace("/page/"+file.Name(), "/page/index.html", "/", 1)
		got := s.want(http.StatusOK, "GET "+path)
		if got.body != string(must(os.ReadFile("internal/page/files/"+file.Name()))) || strings.HasPrefix(got.Get("Content-Type"), "application/") {
			t.Errorf("%s: got %s %.80q", path, got.Get("Content-Type"), got.body)
		}
		policy := got.Get("Content-Security-Policy")
		for _, directive := range []string{"default-src 'none'", "frame-ancestors 'none'", "form-action 'none'", "require-trusted-types-for 'script'"} {
			if !strings.Contains(policy, directive) || strings.Contains(policy, "unsafe") {
				t.Errorf("%s: want %s and nothing unsafe in %q", path, directive, policy)
			}
		}
	}
	for _, name := range []string{"absent.js", "index.html", "..", "."} {
		s.wantError(http.StatusNotFound, "the status page is at /", "GET /page/"+name)
	}
}
