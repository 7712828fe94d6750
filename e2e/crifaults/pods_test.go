//go:build e2e

package crifaults

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/internal/testkit"
)

const (
	subject   = "subject"
	bystander = "bystander"
	app       = "app"
)

// podSpec is what the scenes vary.
type podSpec struct {
	// A new version needs a new container, and a new host a new sandbox.
	version, host int
	// image has no program; the default is the test image.
	image string
	// probed adds a liveness probe that passes, and that two failures would end.
	probed bool
}

func (s podSpec) greeting(name string) string {
	return fmt.Sprintf("Hello from %s-%d: v%d", name, s.host, s.version)
}

// Each process notes its start in a file, which thus shows a duplicate however brief.
const manifest = `
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, namespace: %[2]s}
spec:
  hostname: %[1]s-%[3]d
  terminationGracePeriodSeconds: 1
  volumes: [{name: data, hostPath: {path: %[4]q}}]
  containers:
  - name: app
    image: %[5]q
    command: [%[6]s, append, /shared/%[1]s, %[7]q, --, serve]
    env: [{name: MESSAGE, value: v%[8]d}]
    volumeMounts: [{name: data, mountPath: /shared}]
`

const livenessProbe = `    livenessProbe:
      exec: {command: [/demo, exit, "0"]}
      periodSeconds: 1
      timeoutSeconds: 4
      failureThreshold: 2
`

func (r *rig) declare(name string, spec podSpec) {
	r.Helper()
	program := "/demo"
	if spec.image != "" {
		program = "/shared/demo"
	}
	body := fmt.Appendf(nil, manifest, name, r.namespace, spec.host, r.path("data"), cmp.Or(spec.image, testkit.Image(r)), program, spec.greeting(name), spec.version)
	if spec.probed {
		body = append(body, livenessProbe...)
	}
	_, err := r.agent.Post(r.Context(), agent.Post{Mode: agent.Merge, Body: body})
	r.must(err)
	if name == subject {
		r.subject, r.starts = &spec, append(r.starts, spec.greeting(name))
	}
}

func (r *rig) remove(name string) {
	r.Helper()
	_, err := r.agent.DeletePod(r.Context(), r.namespace, name)
	r.must(err)
	if name == subject {
		r.subject = nil
	}
}

// running returns the subject, which it starts if need be.
func (r *rig) running() *agent.Pod {
	r.Helper()
	if r.subject == nil {
		r.declare(subject, podSpec{})
	}
	return r.awaitRunning(subject, *r.subject)
}

// awaitRunning waits until containerd holds one sandbox and one container of
// the pod, that container answers as declared, and the agent shows it as ready.
func (r *rig) awaitRunning(name string, spec podSpec) (pod *agent.Pod) {
	r.Helper()
	r.await(func() error {
		pod, _ = r.agent.FindPod(r.namespace, name)
		if pod == nil || !ready(pod) {
			return fmt.Errorf("the agent does not show the %s as ready: %s", name, describe(pod))
		}
		id, err := r.containerd.soleContainer(name)
		if err != nil {
			return err
		}
		if !strings.HasSuffix(pod.Object.Status.ContainerStatuses[0].ContainerID, "://"+id) {
			return fmt.Errorf("the %s runs in container %s, and the agent shows %s", name, id, describe(pod))
		}
		return greets(r.Context(), pod.Object.Status.PodIP, spec.greeting(name))
	})
	return pod
}

func (r *rig) awaitGone(name string) {
	r.Helper()
	r.await(func() error {
		if pod, found := r.agent.FindPod(r.namespace, name); found {
			return fmt.Errorf("the agent still shows the %s: %s", name, describe(pod))
		}
		return nil
	})
	// The agent has let go, so whatever is there now stays for good.
	held, err := r.containerd.holdings(name)
	r.must(err)
	if len(held.sandboxes)+len(held.containers) > 0 {
		r.Fatalf("the %s has leaked %v", name, held)
	}
}

func (r *rig) awaitConverged() {
	r.Helper()
	if r.subject == nil {
		r.awaitGone(subject)
	} else {
		r.awaitRunning(subject, *r.subject)
	}
	r.requireStarts(subject, r.starts)
	r.awaitRunning(bystander, podSpec{})
	r.await(r.agent.Healthy)
}

func (r *rig) requireStarts(name string, want []string) {
	r.Helper()
	noted, err := os.ReadFile(r.path("data/" + name))
	if !errors.Is(err, fs.ErrNotExist) {
		r.must(err)
	}
	if got, want := strings.TrimSpace(string(noted)), strings.Join(want, "\n"); got != want {
		r.Fatalf("the processes of the %s were:\n%s\nwant:\n%s", name, got, want)
	}
}

// watch fails the test if the bystander misses a request or changes its
// container, or if the subject runs twice over.
func (r *rig) watch() (stop func()) {
	ip := r.awaitRunning(bystander, podSpec{}).Object.Status.PodIP
	first, err := r.containerd.soleContainer(bystander)
	r.must(err)
	look := func() error {
		now, err := r.containerd.soleContainer(bystander)
		if err == nil && now != first {
			err = fmt.Errorf("the bystander has moved from container %s to %s", first, now)
		}
		return errors.Join(err, greets(context.Background(), ip, podSpec{}.greeting(bystander)), r.containerd.noDuplicate(subject))
	}
	return background(func(ctx context.Context) {
		for last := false; !last; {
			select {
			case <-ctx.Done():
				last = true
			case <-time.After(watchInterval):
			}
			if err := look(); err != nil {
				r.Error(err)
				return
			}
		}
	})
}

func ready(pod *agent.Pod) bool {
	for _, condition := range pod.Object.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

func describe(pod *agent.Pod) string {
	if pod == nil {
		return "no such pod"
	}
	text, _ := json.Marshal(pod.Object.Status)
	return string(text)
}

// Pods' addresses are used again, so no connection is kept.
var client = &http.Client{Timeout: patience / 4, Transport: &http.Transport{DisableKeepAlives: true}}

func get(ctx context.Context, ip, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+ip+":8080"+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func greets(ctx context.Context, ip, want string) error {
	body, err := get(ctx, ip, "/")
	if err == nil && string(body) != want+"\n" {
		return fmt.Errorf("%s answers %q, want %q", ip, body, want)
	}
	return err
}
