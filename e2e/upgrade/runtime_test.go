//go:build e2e

package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"podagent/internal/testkit"
)

// owner says whose pod a container is in.
type owner int

const (
	ofUser owner = iota
	ofSystem
	// ofGateway is the pod that the release runs for a Service.
	ofGateway
)

const (
	gatewayPrefix   = "_svc."
	systemNamespace = "podagent-system"
)

// runtime is what the tests ask of either, past the agent.
type runtime struct {
	// containers has a line on each container and sandbox, which changes if that restarts.
	containers func() map[owner][]string
	// reserved lists what the release has taken of the runtime's network, beside the addresses of pods.
	reserved func() []string
	// disconnect takes a pod off the release's network. It is nil for a runtime whose network new pods join too.
	disconnect func(pod string)
}

func onDocker(t *testing.T) *rig {
	engine := testkit.StartDockerd(t, false)
	r := newRig(t, "-docker_endpoint=unix://"+engine.Socket())
	r.Machine, r.SendToken = engine, true
	r.Must(engine.LoadDemo(image, "serve"))
	r.containers = func() map[owner][]string {
		ids, err := engine.Docker("ps", "--all", "--quiet")
		r.Must(err)
		const format = `--format={{index .Config.Labels "io.kubernetes.pod.namespace"}}/{{index .Config.Labels "io.kubernetes.pod.name"}}` +
			" {{.Name}} {{.Id}} {{.State.Status}} {{.State.StartedAt}}"
		// One that is removed meanwhile is an error, and leaves no lines.
		lines, _ := engine.Docker(append([]string{"inspect", format}, strings.Fields(ids)...)...)
		all := map[owner][]string{}
		for line := range strings.Lines(lines) {
			whose := ofUser
			if namespace, rest, _ := strings.Cut(line, "/"); namespace == systemNamespace {
				whose = ofSystem
			} else if strings.HasPrefix(rest, gatewayPrefix) {
				whose = ofGateway
			}
			all[whose] = append(all[whose], strings.TrimSpace(line))
		}
		return all
	}
	r.reserved = func() []string {
		names, err := engine.Docker("network", "ls", "--filter=type=custom", "--format={{.Name}}")
		r.Must(err)
		return strings.Fields(names)
	}
	r.disconnect = func(pod string) {
		id, err := engine.Docker("ps", "--quiet", "--filter=label=io.kubernetes.pod.name="+pod, "--filter=label=io.kubernetes.container.name=net")
		r.Must(err)
		_, err = engine.Docker("network", "disconnect", r.reserved()[0], id)
		r.Must(err)
	}
	return r
}

func onContainerd(t *testing.T) *rig {
	daemon := testkit.StartContainerd(t)
	r := newRig(t, "-container_runtime_endpoint=unix://"+daemon.Socket(), "-pod_cidr="+daemon.Subnet().String())
	_, err := daemon.ImportDemo(image, "serve")
	r.Must(err)
	ids := func(filters ...string) []string {
		output, err := daemon.Ctr(append([]string{"containers", "list", "--quiet"}, filters...)...)
		r.Must(err)
		return strings.Fields(output)
	}
	r.containers = func() map[owner][]string {
		lines, gateways := ids(), ids(`labels."io.kubernetes.pod.name"~=^`+gatewayPrefix)
		system := ids(`labels."io.kubernetes.pod.namespace"==` + systemNamespace)
		tasks, err := daemon.Ctr("tasks", "list")
		r.Must(err)
		all := map[owner][]string{}
		for _, line := range append(lines, strings.Split(tasks, "\n")[1:]...) {
			fields, whose := strings.Fields(line), ofUser
			if slices.Contains(system, fields[0]) {
				whose = ofSystem
			} else if slices.Contains(gateways, fields[0]) {
				whose = ofGateway
			}
			all[whose] = append(all[whose], strings.Join(fields, " "))
		}
		return all
	}
	r.reserved = func() (planted []string) {
		leased, err := daemon.LeasedAddresses()
		r.Must(err)
		pods := r.Get("/pods")
		for _, address := range leased {
			if !strings.Contains(pods, fmt.Sprintf(`"podIP":"%s"`, address)) {
				planted = append(planted, address.String())
			}
		}
		return planted
	}
	return r
}
