//go:build e2e

package survival

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// moment is when the engine acts on the call during which the agent dies.
type moment string

const (
	never moment = "before the engine hears of a call"
	first moment = "after the engine has acted"
	// late is a busy engine, which gets to the call when the next agent has done the work.
	late moment = "with the engine acting late"
)

// trap holds up one of the agent's calls that change a container.
type trap struct {
	moment moment
	// ahead counts down to the call.
	ahead   atomic.Int32
	call    atomic.Pointer[string]
	release context.Context
	ended   chan struct{}
}

func (t *trap) carry(request *http.Request) (*http.Response, error) {
	changes := request.Method != http.MethodGet && strings.Contains(request.URL.Path, "/containers/")
	if t == nil || !changes || t.ahead.Add(-1) != 0 {
		return engine.RoundTrip(request)
	}
	defer close(t.ended)
	request = request.Clone(context.WithoutCancel(request.Context()))
	if request.Body != nil {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	actIf := func(now moment) {
		if t.moment != now {
			return
		}
		if response, err := engine.RoundTrip(request); err == nil {
			_ = response.Body.Close()
		}
	}
	actIf(first)
	t.call.Store(new(request.Method + " " + filepath.Base(request.URL.Path)))
	<-t.release.Done()
	actIf(late)
	return nil, errors.New("the caller is dead")
}

// killer kills the agent in the middle of what it is asked to do.
type killer struct {
	rig
	moment moment
	armed  atomic.Pointer[trap]
}

// during sends a write, kills the agent at its nth call and starts it again. It
// returns once done holds, and reports whether there were that many calls.
func (k *killer) during(nth int32, method, body string, done func() bool) (killed bool) {
	k.Helper()
	released, release := context.WithCancel(k.Context())
	defer release()
	t := &trap{moment: k.moment, release: released, ended: make(chan struct{})}
	t.ahead.Store(nth)
	k.armed.Store(t)
	// The reply does not wait for the engine, so the write is acknowledged before the kill, and is never repeated.
	k.Call(http.StatusOK, method, "/manifests", body)
	k.Eventually("the call comes, or the work is done", func() bool { return t.call.Load() != nil || done() })
	if t.ahead.Swap(-1) > 0 {
		return false
	}
	k.Eventually("the call is held", func() bool { return t.call.Load() != nil })
	k.Logf("%s /manifests: killed at call %d, %.20s", method, nth, *t.call.Load())
	k.Kill()
	k.Start()
	k.Eventually("the next agent finishes the work", done)
	release()
	<-t.ended
	k.Eventually("nothing is left of the dead agent's call", done)
	return true
}

// holdsOnly reports whether a pod has one sandbox and one container that run, and none that never did.
func (r rig) holdsOnly(pod string) bool {
	states := map[string]int{}
	for _, c := range r.containers(pod) {
		states[c.State]++
	}
	return states["running"] == 2 && states["exited"] <= 1 && states["created"] == 0
}

func TestKillAtEveryCallOfCreateUpdateAndDelete(t *testing.T) {
	t.Parallel()
	for _, moment := range []moment{never, first, late} {
		t.Run(string(moment), func(t *testing.T) {
			k := &killer{rig: newRig(t, "-sync_frequency=1s"), moment: moment}
			k.interpose(func(request *http.Request) (*http.Response, error) { return k.armed.Load().carry(request) })
			k.Start()
			k.Apply(k.pod("bystander", "still here"))
			undisturbed := k.witness("bystander")
			kills := map[string]int{}
			for nth := int32(1); k.lifecycle(nth, kills); nth++ {
				undisturbed()
			}
			for step, least := range map[string]int{"create": 4, "update": 3, "delete": 3} {
				if kills[step] < least {
					t.Errorf("%s was cut short at %d calls; it makes at least %d", step, kills[step], least)
				}
			}
			undisturbed()
			k.Eventually("only the bystander has files", func() bool {
				dirs, err := os.ReadDir(filepath.Join(k.Root, "pods"))
				return err == nil && len(dirs) == 1 && len(k.stateFiles(".new")) == 0
			})
		})
	}
}

// lifecycle takes a pod through its life with a kill at the nth call of each step, and reports whether any had one.
func (k *killer) lifecycle(nth int32, kills map[string]int) (killed bool) {
	k.Helper()
	data := filepath.Join(k.Dir, fmt.Sprint("data", nth))
	k.Must(os.Mkdir(data, 0o755))
	version := func(message string) string {
		return k.podWith("subject", fmt.Sprintf("volumes: [{name: data, hostPath: {path: %q}}],", data), fmt.Sprintf(
			`args: [append, /data/starts, %s, "--", serve], env: [{name: MESSAGE, value: %[1]s}], volumeMounts: [{name: data, mountPath: /data}]`, message))
	}
	step := func(name, method, body string, done func() bool) {
		if k.during(nth, method, body, done) {
			kills[name]++
			killed = true
		}
	}
	step("create", "POST", version("one"), func() bool { return k.greets("subject", "one") && k.holdsOnly("subject") })
	ip := k.Status("subject").PodIP
	step("update", "POST", version("two"), func() bool { return k.greets("subject", "two") && k.holdsOnly("subject") })
	if now := k.Status("subject").PodIP; now != ip {
		k.Errorf("the edit moved the pod from %s to %s", ip, now)
	}
	step("delete", "DELETE", version("two"), func() bool { return k.Status("subject").Phase == "" && len(k.containers("subject")) == 0 })
	if starts, err := os.ReadFile(filepath.Join(data, "starts")); string(starts) != "one\ntwo\n" {
		k.Errorf("with kills at call %d, the versions that started are %q, %v; want each once", nth, starts, err)
	}
	return killed
}
