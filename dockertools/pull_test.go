package dockertools_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/docker/docker/api/types/registry"

	"podagent/agent/container"
	"podagent/dockertools"
)

const privateImage = "registry.test:5000/app:1"

func newPullMock(t *testing.T, options dockertools.Options, pull http.HandlerFunc) *dockertools.Runtime {
	engine, runtime := newMock(t, options)
	engine.on("POST /images/create", pull)
	engine.on("GET /images/"+privateImage+"/json", reply(http.StatusOK, "{}"))
	engine.on("GET /images/app:latest/json", reply(http.StatusOK, "{}"))
	return runtime
}

func downloading(layer string, current, total int) string {
	return fmt.Sprintf(`{"id":%q,"status":"Downloading","progressDetail":{"current":%d,"total":%d}}`, layer, current, total)
}

func TestPullProgress(t *testing.T) {
	runtime := newPullMock(t, dockertools.Options{}, reply(http.StatusOK, `{"id":"1","status":"Pulling from app"}`+
		downloading("a", 10, 100)+downloading("b", 5, 50)+`{"id":"a","status":"Download complete"}`+
		`{"id":"a","status":"Extracting","progressDetail":{"current":1,"total":100}}{"id":"b","status":"Pull complete"}`))
	var got []container.PullProgress
	must(t, runtime.PullImage(t.Context(), privateImage, nil, func(p container.PullProgress) { got = append(got, p) }))
	wantEqual(t, got, []container.PullProgress{{Done: 10, Total: 100}, {Done: 15, Total: 150}, {Done: 105, Total: 150}, {Done: 150, Total: 150}})
}

func TestPullWithoutSizesReportsTheImagesOwn(t *testing.T) {
	engine, runtime := newMock(t, dockertools.Options{})
	engine.on("POST /images/create", reply(http.StatusOK, `{"id":"a","status":"Pulling fs layer"}{"id":"a","status":"Download complete"}`))
	engine.on("GET /images/"+privateImage+"/json", reply(http.StatusOK, `{"Size":70}`))
	var got []container.PullProgress
	must(t, runtime.PullImage(t.Context(), privateImage, nil, func(p container.PullProgress) { got = append(got, p) }))
	wantEqual(t, got, []container.PullProgress{{Done: 70, Total: 70}})
}

func TestPullFailures(t *testing.T) {
	for name, test := range map[string]struct {
		answer http.HandlerFunc
		class  error
		want   string
	}{
		"inside a 200":   {reply(http.StatusOK, downloading("a", 1, 2)+`{"errorDetail":{"message":"disk full"}}`), nil, "disk full"},
		"the older form": {reply(http.StatusOK, `{"error":"disk full"}`), nil, "disk full"},
		"rate limit":     {refuse(http.StatusTooManyRequests, "toomanyrequests: slow down"), nil, "slow down"},
		"registry down":  {refuse(http.StatusInternalServerError, "dial tcp: connection refused"), nil, "connection refused"},
		"no such image":  {refuse(http.StatusNotFound, "manifest unknown"), container.ErrNotFound, "manifest unknown"},
		"cut short":      {reply(http.StatusOK, `{"id":"a","sta`), container.ErrUnavailable, "closed"},
		"nothing stored": {reply(http.StatusOK, downloading("a", 1, 2)), container.ErrNotFound, "other:1"},
	} {
		t.Run(name, func(t *testing.T) {
			runtime := newPullMock(t, dockertools.Options{}, test.answer)
			wantError(t, runtime.PullImage(t.Context(), "other:1", nil, nil), test.class, test.want)
		})
	}
}

func TestPullGivesUpOnStallsOnly(t *testing.T) {
	const stall, steps = 300 * time.Millisecond, 40
	options := dockertools.Options{PullStallTimeout: stall, CallTimeout: time.Millisecond * 300}
	// trickle outlasts the stall timeout, with progress or without.
	trickle := func(stride int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			for i := 0; i*stride < steps && r.Context().Err() == nil; i++ {
				fmt.Fprint(w, downloading("a", i*stride, steps))
				_ = http.NewResponseController(w).Flush()
				time.Sleep(stall / 30)
			}
		}
	}
	must(t, newPullMock(t, options, trickle(1)).PullImage(t.Context(), privateImage, nil, nil))
	for _, stuck := range []http.HandlerFunc{trickle(0), hang} {
		wantError(t, newPullMock(t, options, stuck).PullImage(t.Context(), privateImage, nil, nil), nil, "no progress")
	}
}

func TestPullCredentials(t *testing.T) {
	const host, defaultKey = "registry.test:5000", "https://index.docker.io/v1/"
	installHelper(t, "echo", `echo "{\"Username\":\"$1\",\"Secret\":\"$(cat)\"}"`)
	installHelper(t, "token", `echo '{"Username":"<token>","Secret":"refresh"}'`)
	installHelper(t, "empty", `echo credentials not found in native keychain; exit 1`)
	sent := make(chan *registry.AuthConfig, 1)
	runtime := newPullMock(t, dockertools.Options{}, func(_ http.ResponseWriter, r *http.Request) {
		login, _ := registry.DecodeAuthConfig(r.Header.Get(registry.AuthHeader))
		sent <- login
	})

	// dTpwOnc= is u:p:w.
	password := registry.AuthConfig{Username: "u", Password: "p:w", ServerAddress: host}
	token := registry.AuthConfig{IdentityToken: "refresh", ServerAddress: host}
	for _, test := range []struct {
		ref, config string
		want        registry.AuthConfig
	}{
		{privateImage, ``, registry.AuthConfig{}},
		{privateImage, `{"auths":{"registry.test":{"auth":"dTpwOnc="}}}`, registry.AuthConfig{}},
		{privateImage, `{"auths":{"registry.test:5000":{"auth":"dTpwOnc="}}}`, password},
		{privateImage, `{"auths":{"https://registry.test:5000/v2/":{"username":"u","password":"p:w"}}}`, password},
		{privateImage, `{"auths":{"registry.test:5000":{"identitytoken":"refresh"}}}`, token},
		{privateImage, `{"credsStore":"echo","credHelpers":{"registry.test:5000":"token"}}`, token},
		{privateImage, `{"credsStore":"echo","credHelpers":{"other":"token"}}`, registry.AuthConfig{Username: "get", Password: host, ServerAddress: host}},
		{privateImage, `{"credsStore":"empty"}`, registry.AuthConfig{}},
		{privateImage, `{"credsStore":"not-installed"}`, registry.AuthConfig{}},
		{"app", `{"auths":{"` + defaultKey + `":{"auth":"dTpwOnc="}}}`, registry.AuthConfig{Username: "u", Password: "p:w", ServerAddress: defaultKey}},
		{"app", `{"credsStore":"echo"}`, registry.AuthConfig{Username: "get", Password: defaultKey, ServerAddress: defaultKey}},
	} {
		useDockerConfig(t, test.config)
		must(t, runtime.PullImage(t.Context(), test.ref, nil, nil))
		if got := <-sent; *got != test.want {
			t.Errorf("%s with %s:\n got %+v\nwant %+v", test.ref, test.config, *got, test.want)
		}
	}
}

func TestPullErrorsHoldNoSecret(t *testing.T) {
	const secret = "hunter2"
	installHelper(t, "fails", "echo "+secret+"; echo "+secret+" >&2; exit 3")
	installHelper(t, "garbles", "echo "+secret)
	installHelper(t, "hangs", "exec sleep 60")
	runtime := newPullMock(t, dockertools.Options{CallTimeout: 500 * time.Millisecond}, func(w http.ResponseWriter, r *http.Request) {
		login, _ := registry.DecodeAuthConfig(r.Header.Get(registry.AuthHeader))
		refuse(http.StatusNotFound, "denied: "+login.Password)(w, r)
	})
	for config, want := range map[string]string{
		`{"auths":{"registry.test:5000":{"username":"u","password":"hunter2"}}}`: "denied: [redacted]",
		`{"auths":{"registry.test:5000":{"auth":"hunter2"}}}`:                    "docker login",
		`{"auths":hunter2}`:        "config.json",
		`{"credsStore":"fails"}`:   "exit status 3",
		`{"credsStore":"garbles"}`: "JSON",
		`{"credsStore":"hangs"}`:   "in time",
		`{"credsStore":"absent"}`:  "docker-credential-absent",
		`{"credsStore":"a/b"}`:     "without a slash",
	} {
		useDockerConfig(t, config)
		err := runtime.PullImage(t.Context(), privateImage, nil, nil)
		wantError(t, err, container.ErrNotFound, want)
		if strings.Contains(err.Error(), secret) {
			t.Errorf("%q holds the secret", err)
		}
	}
}

func TestPullWithLogin(t *testing.T) {
	runtime := newPullMock(t, dockertools.Options{}, func(w http.ResponseWriter, r *http.Request) {
		login, _ := registry.DecodeAuthConfig(r.Header.Get(registry.AuthHeader))
		text := fmt.Sprintf("denied at %s: account=%s with %s", login.ServerAddress, url.QueryEscape(login.Username), login.Password)
		refuse(http.StatusUnauthorized, text)(w, r)
	})
	useDockerConfig(t, `{"auths":{"registry.test:5000":{"username":"u","password":"p:w"}}}`)
	err := runtime.PullImage(t.Context(), privateImage, &container.Login{Username: "me@home.test", Password: "hunter2\n"}, nil)
	wantError(t, err, nil, "denied at registry.test:5000: account=[redacted] with [redacted]")
}
