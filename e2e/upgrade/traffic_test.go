//go:build e2e

package upgrade

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit/node"
)

const greeting = "Hello from "

// serviceURLs returns the cluster IP of a Service, and its node port.
func (r *rig) serviceURLs(name string) []string {
	r.Helper()
	var service corev1.Service
	r.Eventually("the Service "+name+" has an address", func() bool {
		got := r.Try("GET", "/api/v1/namespaces/default/services/"+name, "")
		return got.Status == http.StatusOK && json.Unmarshal([]byte(got.Body), &service) == nil && service.Spec.ClusterIP != ""
	})
	port := service.Spec.Ports[0]
	return []string{fmt.Sprintf("http://%s:%d/", service.Spec.ClusterIP, port.Port), fmt.Sprintf("http://127.0.0.1:%d/", port.NodePort)}
}

// traffic is a client that connects anew each time. A request that fails, fails the test.
type traffic struct {
	*rig
	rounds atomic.Int64
	stop   func()
}

func (r *rig) startTraffic(urls ...string) *traffic {
	r.Helper()
	for _, url := range urls {
		r.awaitServed(url, greeting)
	}
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	t := &traffic{rig: r, stop: func() { cancel(); running.Wait() }}
	r.Cleanup(t.stop)
	// The agent's own node changes as it restarts.
	client := &node.Node{Machine: r.Machine}
	running.Go(func() {
		pace := time.NewTicker(25 * time.Millisecond)
		defer pace.Stop()
		for ; ctx.Err() == nil; <-pace.C {
			for _, url := range urls {
				if got, err := client.Fetch("GET", url, ""); err != nil || !strings.HasPrefix(got.Body, greeting) {
					r.Errorf("a request to %s failed at %s: %v %s", url, time.Now().Format(time.StampMilli), err, got.Body)
					cancel()
				}
			}
			t.rounds.Add(1)
		}
	})
	return t
}

// awaitMore makes sure that some requests fall into the present stage.
func (t *traffic) awaitMore() {
	t.Helper()
	earlier := t.rounds.Load()
	t.Eventually("traffic goes on", func() bool { return t.Failed() || t.rounds.Load() > earlier+4 })
}
