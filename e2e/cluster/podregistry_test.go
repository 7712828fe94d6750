//go:build e2e

package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
)

const (
	podsPath        = "/api/v1beta1/pods"
	controllersPath = "/api/v1beta1/replicationControllers"
	servicesPath    = "/api/v1beta1/services"
	endpointsPath   = "/api/v1beta1/endpoints"
	minionsPath     = "/api/v1beta1/minions"
)

// podregistry is one running copy.
type podregistry struct {
	*process
	url string
}

// pod is what the registry says of one, in the shape of 2014.
type pod struct {
	ID, UID      string
	CurrentState struct {
		Status, Host, HostIP, PodIP, Message string
		Ready                                bool
	}
}

func (p pod) host() string { return p.CurrentState.Host }

func ids(pods []pod) []string {
	var ids []string
	for _, pod := range pods {
		ids = append(ids, pod.ID)
	}
	slices.Sort(ids)
	return ids
}

func (r *rig) startPodregistry(name string, flags ...string) *podregistry {
	r.Helper()
	port := testkit.FreePort(r)
	args := append([]string{node.Podregistry(), fmt.Sprint("-port=", port), "-root_dir=" + r.TempDir()}, flags...)
	started := &podregistry{newProcess(r.TB, name, args...), fmt.Sprint("http://127.0.0.1:", port)}
	started.start(r)
	return started
}

func (r *rig) awaitServing(registry *podregistry) {
	r.Helper()
	r.eventually(registry.name+" serves", func() error {
		_, err := fetch(http.StatusOK, "GET", registry.url+"/healthz", "")
		return err
	})
}

// fetch sends a request from the test's own network, and wants one status.
func fetch(want int, method, url, body string) (string, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	client := http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != want {
		err = fmt.Errorf("%s %s: %d %s; want %d", method, url, response.StatusCode, content, want)
	}
	return string(content), err
}

func (r *rig) call(want int, method, path, body string) string {
	r.Helper()
	reply, err := fetch(want, method, r.api.url+path, body)
	r.must(err)
	return reply
}

func (r *rig) post(path, body string) {
	r.Helper()
	r.call(http.StatusCreated, "POST", path, body)
}

func (r *rig) remove(path string) {
	r.Helper()
	r.call(http.StatusOK, "DELETE", path, "")
}

func read[T any](registry *podregistry, path string) (value T, err error) {
	reply, err := fetch(http.StatusOK, "GET", registry.url+path, "")
	if err == nil {
		err = json.Unmarshal([]byte(reply), &value)
	}
	return value, err
}

func (r *rig) pods(labels string) ([]pod, error) {
	list, err := read[struct{ Items []pod }](r.api, podsPath+"?labels="+labels)
	return list.Items, err
}

// awaitReady waits until exactly count pods match, all ready, and none on a machine that is away.
func (r *rig) awaitReady(labels string, count int, away ...*machine) (pods []pod) {
	r.Helper()
	r.eventually(fmt.Sprintf("%d pods with %q are ready", count, labels), func() (err error) {
		if pods, err = r.pods(labels); err != nil {
			return err
		}
		if len(pods) != count || slices.ContainsFunc(pods, func(p pod) bool {
			return !p.CurrentState.Ready || p.CurrentState.Status != "Running" || slices.ContainsFunc(away, func(m *machine) bool { return m.name == p.host() })
		}) {
			return fmt.Errorf("%+v", pods)
		}
		return nil
	})
	return pods
}

// leader waits until a running copy says that it leads, and returns the other too.
func (r *rig) leader() (leader, other *podregistry) {
	r.Helper()
	r.eventually("a podregistry leads", func() error {
		for i, registry := range r.registries {
			if said, err := read[struct{ Self bool }](registry, "/leader"); err == nil && said.Self {
				leader, other = registry, r.registries[1-i]
				return nil
			}
		}
		return errors.New("neither does")
	})
	return leader, other
}
