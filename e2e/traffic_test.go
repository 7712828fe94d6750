//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	requestInterval = 25 * time.Millisecond
	maxRequests     = 12000
	// Every slowEvery-th request takes slowLength, so each pod has some in flight when it leaves.
	slowEvery  = 5
	slowLength = "1500ms"
)

// traffic is a steady flow of requests to a port on loopback. Each has a
// connection of its own, and none is tried twice.
type traffic struct {
	n    *node
	stop func()

	mu       sync.Mutex
	stage    string
	sent     int
	answers  []answer
	failures []string
}

type answer struct {
	request int
	text    string
}

func (n *node) startTraffic(port int) *traffic {
	ctx, cancel := context.WithCancel(n.Context())
	var requests sync.WaitGroup
	flow := &traffic{n: n, stop: func() { cancel(); requests.Wait() }}
	n.Cleanup(flow.finish)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 20 * time.Second}
	requests.Go(func() {
		ticker := time.NewTicker(requestInterval)
		defer ticker.Stop()
		for i := range maxRequests {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			url := fmt.Sprintf("http://%s:%d/", loopback, port)
			if i%slowEvery == 0 {
				url += "slow/" + slowLength
			}
			flow.mu.Lock()
			flow.sent++
			flow.mu.Unlock()
			requests.Go(func() {
				text, err := greet(client, url)
				flow.record(answer{i, text}, err)
			})
		}
		flow.record(answer{}, fmt.Errorf("the test outlasted its %d requests", maxRequests))
	})
	return flow
}

// greet returns the demo server's greeting.
func greet(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || !strings.HasPrefix(string(body), "Hello from ")) {
		err = fmt.Errorf("%s answered %s: %q", url, response.Status, body)
	}
	return strings.TrimSpace(string(body)), err
}

func (f *traffic) record(got answer, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		f.failures = append(f.failures, fmt.Sprintf("%s, during %s: %v", time.Now().Format("15:04:05.000"), f.stage, err))
		return
	}
	f.answers = append(f.answers, got)
}

// during names what the test does next, for the report of a failure.
func (f *traffic) during(stage string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stage = stage
}

// since returns the answers to the first-th request and later ones, and how many were sent.
func (f *traffic) since(first int) (texts []string, sent int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, got := range f.answers {
		if got.request >= first {
			texts = append(texts, got.text)
		}
	}
	return texts, f.sent
}

// expectMessage expects each of the next answers to carry the message.
func (f *traffic) expectMessage(message string) {
	f.n.Helper()
	for _, answer := range f.next() {
		if !strings.HasSuffix(answer, ": "+message) {
			f.n.Fatalf("got %q; want the message %q", answer, message)
		}
	}
}

// next waits for some more requests to be sent and answered, and returns the answers.
func (f *traffic) next() (texts []string) {
	f.n.Helper()
	_, first := f.since(0)
	f.n.Eventually("more requests are answered", func() bool {
		texts, _ = f.since(first)
		return len(texts) >= 20
	})
	return texts
}

// finish waits for the requests in flight, and fails the test if any request failed.
func (f *traffic) finish() {
	if f.stop == nil {
		return
	}
	f.stop()
	f.stop = nil
	f.n.Logf("%d requests, %d failed", len(f.answers)+len(f.failures), len(f.failures))
	if len(f.failures) > 0 {
		f.n.Errorf("the first failed requests:\n%s", strings.Join(f.failures[:min(len(f.failures), 20)], "\n"))
	}
}
