//go:build e2e

package cluster

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// frontPort is the example's node port.
const frontPort = 30081

// greeting finds the pod that an answer comes from in the end.
var greeting = regexp.MustCompile(`Hello from (\S+)`)

// question sends one request on a new connection.
type question func() (string, error)

// fromOutside asks a port of a machine over the bridge.
func fromOutside(m *machine, port int) question {
	return func() (string, error) {
		return fetch(http.StatusOK, "GET", fmt.Sprint("http://", m.address, ":", port, "/"), "")
	}
}

// fromHost asks as a program of the machine itself.
func fromHost(m *machine, address string, port int32) question {
	return func() (string, error) {
		reply, err := m.agent.Fetch("GET", fmt.Sprint("http://", address, ":", port, "/"), "")
		return reply.Body, err
	}
}

// atPod asks a pod from its own machine, so that only what the pod asks in turn crosses the bridge.
func (r *rig) atPod(p pod, path string) question {
	agent := r.machine(p.host()).agent
	return func() (string, error) {
		reply, err := agent.Fetch("GET", "http://"+p.CurrentState.PodIP+":8080"+path, "")
		if err == nil && reply.Status != http.StatusOK {
			err = fmt.Errorf("%s on %s says %d %s", p.ID, p.host(), reply.Status, reply.Body)
		}
		return reply.Body, err
	}
}

// answeredBy asks until each of the pods has answered. No request may fail, or reach another pod.
func answeredBy(ask question, pods []pod) error {
	missing := map[string]bool{}
	for _, p := range pods {
		// A host name is in lower case.
		missing[strings.ToLower(p.ID)] = true
	}
	wanted := slices.Sorted(maps.Keys(missing))
	for range 30 * len(pods) {
		answer, err := ask()
		if err != nil {
			return err
		}
		match := greeting.FindStringSubmatch(answer)
		if match == nil || !slices.Contains(wanted, strings.ToLower(match[1])) {
			return fmt.Errorf("%q is from none of %v", answer, wanted)
		}
		if delete(missing, strings.ToLower(match[1])); len(missing) == 0 {
			return nil
		}
	}
	return fmt.Errorf("%v never answered", slices.Sorted(maps.Keys(missing)))
}

// tiers holds the ready pods of the example.
type tiers struct{ front, back []pod }

// flows checks that each front pod reaches each back pod.
func (r *rig) flows(t tiers) error {
	for _, front := range t.front {
		if err := answeredBy(r.atPod(front, "/"), t.back); err != nil {
			return fmt.Errorf("through %s on %s: %w", front.ID, front.host(), err)
		}
	}
	return nil
}

// awaitTiers waits until the example has all its replicas, and works, without the machines that are away.
func (r *rig) awaitTiers(away ...*machine) tiers {
	r.Helper()
	t := tiers{r.awaitReady("tier=front", 3, away...), r.awaitReady("tier=back", 2, away...)}
	r.eventually("each front pod reaches each back pod", func() error { return r.flows(t) })
	for _, m := range r.machines {
		if !slices.Contains(away, m) {
			r.eventually("the node port of "+m.name+" leads through both tiers", func() error { return answeredBy(fromOutside(m, frontPort), t.back) })
		}
	}
	return t
}
