package source

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"podagent/internal/testkit"
	"podagent/manifests"
)

func newTestURL(t *testing.T, base string, pollEvery time.Duration) *urlSource {
	t.Helper()
	source, err := NewURL(URLConfig{URL: strings.Replace(base, "://", "://user:secret@", 1) + "/pods?token=secret#secret", PollEvery: pollEvery})
	must(t, err)
	if want := base + "/pods"; source.Location() != want {
		t.Errorf("location = %q, want %q", source.Location(), want)
	}
	return source.(*urlSource)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// raw answers with exactly text and hangs up.
func raw(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(connection, text)
			connection.Close()
		}
	}
}

func TestNewURLRefusesWithoutEchoing(t *testing.T) {
	for _, address := range []string{"", "host/secret", "ftp://user:secret@host/", "http://user:secret%@host/", "http://user:secret/x@host", "http:///secret"} {
		if _, err := NewURL(URLConfig{URL: address}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("NewURL(%q): error = %v", address, err)
		}
	}
}

func TestURLIsPolledWithItsETag(t *testing.T) {
	var serving atomic.Value
	var notModified atomic.Int32
	serving.Store("a")
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		name := serving.Load().(string)
		_, password, _ := r.BasicAuth()
		switch etag := `"` + name + `"`; {
		case name == "" || password != "secret" || r.URL.Query().Get("token") != "secret":
			w.WriteHeader(http.StatusForbidden)
		case r.Header.Get("If-None-Match") == etag:
			notModified.Add(1)
			w.WriteHeader(http.StatusNotModified)
		default:
			w.Header().Set("ETag", etag)
			fmt.Fprint(w, pod(name))
		}
	})
	r := record(t, newTestURL(t, base, often))
	first := r.await("pods=a").Units[0]
	testkit.Eventually(t, "conditional polls", func() bool { return notModified.Load() >= 3 })
	serving.Store("")
	r.await("pods=ERR")
	serving.Store("a")
	if again := r.await("pods=a").Units[0]; again != first {
		t.Errorf("unit = %+v, want %+v", again, first)
	}
	serving.Store("b")
	r.await("pods=b")
	if want := []string{"pods=a", "pods=ERR", "pods=a", "pods=b"}; !slices.Equal(r.history(), want) {
		t.Errorf("want the reports %q", want)
	}
}

func TestURLFailures(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	var fetches atomic.Int32
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		want    string
	}{
		"not found":      {raw("HTTP/1.1 404 secret\r\n\r\n[]"), "404 Not Found"},
		"no content":     {raw("HTTP/1.1 204 No Content\r\n\r\n"), "204"},
		"partial":        {raw("HTTP/1.1 206 Partial Content\r\n\r\n[]"), "206"},
		"unasked 304":    {raw("HTTP/1.1 304 Not Modified\r\n\r\n"), "304"},
		"empty":          {raw(ok + "Content-Length: 0\r\n\r\n"), "empty"},
		"hang-up":        {raw(""), "cut short"},
		"short":          {raw(ok + "Content-Length: 999\r\n\r\n" + pod("a")), "cut short"},
		"short chunks":   {raw(ok + "Transfer-Encoding: chunked\r\n\r\n2\r\n[]\r\n"), "cut short"},
		"announced huge": {raw(ok + "Content-Length: 99999999\r\n\r\n"), "4 MiB"},
		"huge":           {raw(ok + "\r\n" + strings.Repeat("#", manifests.MaxSize+1)), "4 MiB"},
		"bad redirect":   {raw("HTTP/1.1 302 Found\r\nLocation: /%zz?token=secret\r\n\r\n"), "Location"},
		"redirect loop":  {raw("HTTP/1.1 302 Found\r\nLocation: /pods?token=secret\r\n\r\n"), "redirects"},
		"echo":           {raw("GET /pods?token=secret HTTP/1.1\r\n\r\n"), "malformed"},
		"short without a length": {func(w http.ResponseWriter, r *http.Request) {
			raw(ok+"\r\n"+strings.Repeat(pod("a"), int(fetches.Add(1))))(w, r)
		}, "two fetches differ"},
	} {
		t.Run(name, func(t *testing.T) {
			r := record(t, newTestURL(t, serve(t, test.handler), never))
			err := r.await("pods=ERR").Units[0].Err
			expectError(t, err, test.want)
			if strings.Contains(err.Error(), "secret") {
				t.Errorf("the error shows a secret: %v", err)
			}
		})
	}
}

func TestURLWithoutALengthIsAcceptedWhenItRepeats(t *testing.T) {
	record(t, newTestURL(t, serve(t, raw("HTTP/1.0 200 OK\r\n\r\n"+pod("a"))), never)).await("pods=a")
}

func TestStalledBodyTimesOut(t *testing.T) {
	s := newTestURL(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, pod("a"))
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}), never)
	s.client.Timeout /= 1000
	expectError(t, s.poll(t.Context()), "timed out")
}

func TestRedirects(t *testing.T) {
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if leaked := r.Referer() + r.Header.Get("Authorization"); leaked != "" {
			t.Errorf("another server was sent %q", leaked)
		}
		fmt.Fprint(w, pod("a"))
	})
	redirect := http.RedirectHandler(other, http.StatusFound)
	record(t, newTestURL(t, serve(t, redirect.ServeHTTP), never)).await("pods=a")

	secure := httptest.NewTLSServer(redirect)
	defer secure.Close()
	s := newTestURL(t, secure.URL, never)
	expectError(t, s.poll(t.Context()), "certificate")
	s.client.Transport = secure.Client().Transport
	expectError(t, s.poll(t.Context()), "from https to plain http")
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestFailuresAreRetriedSooner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestURL(t, "http://pods.invalid", 5*time.Second)
		start := time.Now()
		var seconds []int
		s.client.Transport = transportFunc(func(*http.Request) (*http.Response, error) {
			seconds = append(seconds, int(time.Since(start).Seconds()))
			if len(seconds) != 5 {
				return nil, io.EOF
			}
			return &http.Response{StatusCode: http.StatusOK, ContentLength: 2, Body: io.NopCloser(strings.NewReader("[]"))}, nil
		})
		r := record(t, s)
		time.Sleep(19 * time.Second)
		r.stop()
		if want := []int{0, 1, 3, 7, 12, 17, 18}; !slices.Equal(seconds, want) {
			t.Errorf("fetched at seconds %v, want %v", seconds, want)
		}
	})
}
