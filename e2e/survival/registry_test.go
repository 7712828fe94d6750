//go:build e2e

package survival

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
)

// layerSize tells a layer from an image's config.
const layerSize = 1 << 20

func TestRegistryFaults(t *testing.T) {
	t.Parallel()
	// Each fault lasts until mended is closed.
	over := func(mended chan struct{}) bool {
		select {
		case <-mended:
			return true
		default:
			return false
		}
	}
	refusing := func(status int) func(chan struct{}) testkit.Registry {
		return func(mended chan struct{}) testkit.Registry {
			return testkit.Registry{Refuse: func() int {
				if over(mended) {
					return 0
				}
				return status
			}}
		}
	}
	for name, test := range map[string]struct {
		registry func(mended chan struct{}) testkit.Registry
		// shown holds what engines of different versions say.
		shown []string
	}{
		"wants credentials": {func(chan struct{}) testkit.Registry { return testkit.Registry{Private: true} }, []string{"credentials"}},
		"429":               {refusing(http.StatusTooManyRequests), []string{"toomanyrequests", "429 Too Many"}},
		"500":               {refusing(http.StatusInternalServerError), []string{"500 Internal"}},
		"stalls": {func(mended chan struct{}) testkit.Registry {
			return testkit.Registry{ServeBlob: func(w http.ResponseWriter, request *http.Request, blob []byte) {
				if len(blob) > layerSize {
					_, _ = w.Write(blob[:layerSize])
					blob = blob[layerSize:]
					// Only a pull that is given up and begun again gets the rest.
					if !over(mended) {
						<-request.Context().Done()
					}
				}
				_, _ = w.Write(blob)
			}}
		}, []string{"no progress for 5s"}},
		// The engine has answered 200 before it fetches a layer.
		"error in the stream": {func(mended chan struct{}) testkit.Registry {
			return testkit.Registry{ServeBlob: func(w http.ResponseWriter, _ *http.Request, blob []byte) {
				if len(blob) > layerSize && !over(mended) {
					blob = make([]byte, len(blob))
				}
				_, _ = w.Write(blob)
			}}
		}, []string{"verification failed", "unexpected commit digest"}},
	} {
		t.Run(name, func(t *testing.T) {
			// The registry comes first, so that its image is removed after the containers.
			mended := make(chan struct{})
			registry := test.registry(mended)
			registry.Runnable = true
			host := registry.Start(t)
			r := newRig(t, "-max_backoff=2s", "-image_pull_progress_deadline=5s")
			r.Start()
			r.Apply(r.pod("web", "old"))
			r.awaitGreeting("web", "old")
			undisturbed := r.witness("web")

			remote := rig{r.Node, host + "/app:1"}
			r.Post(remote.podWith("web", "imagePullSecrets: [{name: login}],", "command: [/demo, serve], env: [{name: MESSAGE, value: new}]"))
			shows := func(text string) bool {
				return slices.ContainsFunc(test.shown, func(part string) bool { return strings.Contains(text, part) })
			}
			status := r.Await("web", "says why it waits", func(status corev1.PodStatus) bool { return shows(status.Message) })
			t.Logf("%s: %s", status.Reason, status.Message)
			r.Eventually("an event says why", func() bool { return shows(r.Get("/events?pod=web")) })
			r.Apply(r.pod("other", "unhindered"))
			undisturbed()
			if !r.greets("web", "old") {
				t.Fatal("the old version does not serve")
			}

			close(mended)
			if registry.Private {
				login := fmt.Sprintf(`{"auths": {%q: {"username": %q, "password": %q}}}`, host, testkit.RegistryUser, testkit.RegistryPassword)
				r.Post(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: login}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: %q}}", login))
			}
			r.awaitGreeting("web", "new")
		})
	}
}
