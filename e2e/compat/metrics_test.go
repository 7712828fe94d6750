//go:build e2e

package compat

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
)

// measured gives every family a sample, since one without is not written.
const measured = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: limited}
spec:
  selector: {matchLabels: {app: limited}}
  template:
    metadata: {labels: {app: limited}}
    spec:
      containers: [{name: c, image: %q, resources: {limits: {cpu: 500m, memory: 64Mi}}}]
`

const waiting = `
apiVersion: v1
kind: Pod
metadata: {name: waiting}
spec:
  containers: [{name: c, image: "localhost/absent:1", imagePullPolicy: Never}]
`

var label = regexp.MustCompile(`(\w+)="(?:[^"\\]|\\.)*"`)

func TestMetricsAreKept(t *testing.T) {
	t.Parallel()
	released, today := startAgent(t, release.Program("podagent")), startAgent(t, node.Binary())
	for _, agent := range []*node.Node{released, today} {
		agent.Apply(fmt.Sprintf(measured, testkit.Image(t)))
		agent.Post(waiting)
	}
	for _, agent := range []*node.Node{released, today} {
		agent.Await("waiting", "waits for its image", func(s corev1.PodStatus) bool { return s.ContainerStatuses[0].State.Waiting != nil })
		agent.AwaitBody("/metrics/resource", `container="c"`)
	}
	expectKept(t, metrics(released), metrics(today))
}

// metrics gives the type of each series, which it names with its labels and without their values.
func metrics(agent *node.Node) surface {
	found := surface{}
	for _, path := range []string{"/metrics", "/metrics/cadvisor", "/metrics/resource"} {
		var kind string
		for line := range strings.Lines(agent.Get(path)) {
			if strings.HasPrefix(line, "# TYPE ") {
				kind = strings.Fields(line)[3]
			}
			if strings.HasPrefix(line, "#") {
				continue
			}
			var labels []string
			for _, match := range label.FindAllStringSubmatch(line, -1) {
				labels = append(labels, match[1])
			}
			slices.Sort(labels)
			found[fmt.Sprintf("%s{%s} of %s", line[:strings.IndexAny(line, "{ ")], strings.Join(labels, ","), path)] = kind
		}
	}
	return found
}
