package soak

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/internal/testkit"
	"podagent/server"
)

const (
	podsVariable = "PODAGENT_SOAK_PODS"
	mostAtOnce   = 10
	patience     = 5 * time.Minute
	// keeper lives through the whole soak, and is edited in every round.
	keeper = "keeper"
)

// engine is a runtime, with what the soak does to it behind the agent's back.
type engine struct {
	container.Runtime
	// local says that its pods are processes of this machine.
	local bool
	image string
	crash func(container.ID)
	// rest frees what the runtime holds and is not the agent's doing.
	rest func()
}

type rig struct {
	*testing.T
	engine    engine
	agent     *agent.Agent
	root, url string
	client    *http.Client
}

func lifecycles(t *testing.T, byDefault int) int {
	text := os.Getenv(podsVariable)
	if text == "" {
		return byDefault
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 2 {
		t.Fatalf("%s is %q; set it to a number of pods, at least 2", podsVariable, text)
	}
	return count
}

func newRoot(t *testing.T) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// soak takes the first quarter of the pods as a warm-up, and holds the rest to the footprint after that.
func soak(t *testing.T, root string, total int, on engine) {
	r := &rig{T: t, engine: on, root: root, client: &http.Client{Transport: &http.Transport{}}}
	stop := r.start()
	defer stop()
	atOnce := min(mostAtOnce, total/2)
	var limit footprint
	for done, shown := 0, 0; done < total; {
		count := min(atOnce, total-done)
		r.round(done, count)
		switch done += count; {
		case limit == footprint{} && done >= total/4:
			warm := r.measure()
			limit, shown = warm.ceiling(), done
			t.Logf("%5d pods: %v", done, warm)
		case limit != footprint{} && (done-shown >= total/10 || done == total):
			now := r.settled(limit)
			t.Logf("%5d pods: %v", done, now)
			if shown = done; !now.within(limit) {
				t.Fatalf("the agent has grown beyond %v", limit)
			}
		}
	}
	r.call("DELETE", "/manifests?wait=5m", r.manifest(keeper, 0))
	// That ends the network, which would wait a while for the next pod.
	stop()
	r.expectNothingLeft()
}

func (r *rig) start() (stop func()) {
	// The agent's log is far too long to show.
	r.must(flag.Set("log_dir", r.TempDir()))
	var err error
	r.agent, err = agent.New(agent.Config{RootDir: r.root, Hostname: "soak", Runtime: r.engine.Runtime, LocalRuntime: r.engine.local,
		MaxDeadContainers: 2, SyncFrequency: time.Second, MaxBackoff: time.Second})
	r.must(err)
	api, err := server.Listen(server.Config{RootDir: r.root, Hostname: "soak", DebuggingHandlers: true})
	r.must(err)
	r.url = api.URL()
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { r.agent.Run(ctx) })
	running.Go(func() {
		if err := api.Serve(ctx, r.agent); err != nil {
			r.Error(err)
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// manifest is a pod with an emptyDir, and a ConfigMap that it reads.
func (r *rig) manifest(name string, version int) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}, data: {VERSION: v%[2]d}}
---
apiVersion: v1
kind: Pod
metadata: {name: %[1]s}
spec:
  volumes: [{name: scratch, emptyDir: {}}, {name: config, configMap: {name: %[1]s}}]
  containers:
  - name: c
    image: %[3]s
    args: [echo, hello, --, sleep]
    envFrom: [{configMapRef: {name: %[1]s}}]
    volumeMounts: [{name: scratch, mountPath: /scratch}, {name: config, mountPath: /config}]
`, name, version, r.engine.image)
}

// round takes count new pods from their post to their removal. A third crash, and a third are edited.
func (r *rig) round(first, count int) {
	var names []string
	var all, edits string
	for i := first; i < first+count; i++ {
		names = append(names, fmt.Sprint("pod-", i))
		if all += r.manifest(names[i-first], 1); i%3 == 1 {
			edits += r.manifest(names[i-first], 2)
		}
	}
	r.call("POST", "/manifests?wait=5m", all+r.manifest(keeper, 2*first))
	crashed := map[string]container.ID{}
	for i, name := range names {
		r.read(name)
		if (first+i)%3 == 0 {
			crashed[name] = r.runningID(name)
			r.engine.crash(crashed[name])
		}
	}
	r.call("POST", "/manifests?wait=5m", edits+r.manifest(keeper, 2*first+1))
	for name, id := range crashed {
		testkit.Within(r, patience, name+" restarts", func() bool { return !slices.Contains([]container.ID{"", id}, r.runningID(name)) })
		r.call("GET", "/containerLogs/"+name+"/c?previous=true", "")
	}
	r.call("DELETE", "/manifests?wait=5m", all)
}

func (r *rig) read(name string) {
	r.call("GET", "/stats/"+name, "")
	r.call("GET", "/stats/"+name+"/c", "")
	r.call("GET", "/run/"+name+"/c?cmd=/demo&cmd=echo", "")
	// The reader hangs up on a log that goes on.
	log := r.open("GET", "/containerLogs/"+name+"/c?follow=true", "")
	defer log.Close()
	_, err := io.ReadFull(log, make([]byte, len("hello")))
	r.must(err)
}

func (r *rig) runningID(name string) container.ID {
	pod, found := r.agent.FindPod("default", name)
	if !found || pod.Object.Status.ContainerStatuses[0].State.Running == nil {
		return ""
	}
	return container.ID(path.Base(pod.Object.Status.ContainerStatuses[0].ContainerID))
}

func (r *rig) expectNothingLeft() {
	left, err := r.engine.ListPods(r.Context(), "")
	if r.must(err); len(left) > 0 {
		r.Errorf("the runtime still has %+v", left)
	}
	for _, file := range r.files() {
		if top, _, _ := strings.Cut(file, "/"); top != "tokens" && top != "tls" && !slices.Contains([]string{"catalog.json", "catalog.json.reserve", "endpoint.json", "services.json", "pods", "hostnames"}, file) {
			r.Errorf("the root directory still has %s", file)
		}
	}
	catalog, err := os.ReadFile(filepath.Join(r.root, "catalog.json"))
	if r.must(err); strings.Contains(string(catalog), `"name"`) {
		r.Errorf("the catalog still has %.500s", catalog)
	}
}

func (r *rig) open(method, target, body string) io.ReadCloser {
	r.Helper()
	request, err := http.NewRequest(method, r.url+target, strings.NewReader(body))
	r.must(err)
	response, err := r.client.Do(request)
	r.must(err)
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		r.Fatalf("%s %s: %s: %s", method, target, response.Status, text)
	}
	return response.Body
}

func (r *rig) call(method, target, body string) {
	r.Helper()
	reply := r.open(method, target, body)
	defer reply.Close()
	_, err := io.Copy(io.Discard, reply)
	r.must(err)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}
