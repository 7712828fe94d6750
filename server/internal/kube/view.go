// Package kube shows the agent's objects as the Kubernetes API does, so that
// kubectl and client-go work with no cluster. endpoints.go lists what it serves.
package kube

import (
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/internal/access"
	"podagent/manifests"
)

// Agent is what the view asks of the agent.
type Agent interface {
	objectSource
	objectStore
	containerSource
	usageSource
}

var _ Agent = (*agent.Agent)(nil)

// View answers Kubernetes API requests. While there are none, it does no work.
type View struct {
	agent     Agent
	endpoints []endpoint
	redact    func(*corev1.Pod) corev1.Pod
	feeds     map[*resource]*feed

	adminWatches, readWatches chan struct{}
}

// New returns a view of backend. redact gives a pod as the read token sees it.
func New(backend Agent, redact func(*corev1.Pod) corev1.Pod) *View {
	v := &View{agent: backend, endpoints: endpoints(), redact: redact, feeds: map[*resource]*feed{}}
	v.adminWatches, v.readWatches = make(chan struct{}, maxAdminWatches), make(chan struct{}, maxReadWatches)
	for _, of := range readable() {
		v.feeds[of] = &feed{source: backend, kind: manifests.Kind(of.Kind)}
	}
	return v
}

// Serves reports whether a path is the view's to answer.
func Serves(path string) bool {
	for _, root := range []string{"/api", "/apis", "/version", "/openapi/v2", "/openapi/v3"} {
		if rest, ok := strings.CutPrefix(path, root); ok && (rest == "" || rest[0] == '/') {
			return true
		}
	}
	return false
}

// Effect is what a call does beside answering.
type Effect int

const (
	// ReadsOnly changes nothing.
	ReadsOnly Effect = iota
	// Writes changes what runs or is stored.
	Writes
	// RunsCommand is closed to browsers, and its query is never logged.
	RunsCommand
)

// Terms are what the server must see to before it serves a call.
type Terms struct {
	Level  access.Level
	Effect Effect
	// Debugging calls are off with -enable_debugging_handlers=false.
	Debugging bool
	// Lasting calls go on for as long as the client likes, so their number is limited.
	Lasting bool
	// Logged names the parameters that may go into the request log.
	Logged []string
	// MaxBody is zero for a call that takes no body.
	MaxBody int64
}

// Call is a request that has been matched, and not yet admitted.
type Call struct {
	Terms
	// Serve writes the reply, or returns an error for WriteError.
	Serve func(w http.ResponseWriter, caller access.Caller, body []byte) error
}

// Match finds what a request asks for. What is not served is a call too, which fails.
func (v *View) Match(r *http.Request) Call {
	parsed, row, err := v.parse(r)
	if err != nil {
		// The body is taken so that the answer is about the path, not about the body.
		terms := Terms{Level: access.Read, MaxBody: maxBody}
		return Call{terms, func(http.ResponseWriter, access.Caller, []byte) error { return err }}
	}
	return Call{row.Terms, func(w http.ResponseWriter, caller access.Caller, body []byte) error {
		parsed.reply, parsed.caller, parsed.body = w, caller, body
		return row.handle(v, parsed)
	}}
}
