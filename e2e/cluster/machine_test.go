//go:build e2e

package cluster

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
)

// The bridge exists only in the test's own network. Its addresses are reserved for documentation.
const (
	bridge        = "lan"
	bridgeAddress = "203.0.113.1"
)

// The first is the example's. The others stand in for the images of 2014, on their ports.
const (
	image      = "podagent-demo:local"
	webImage   = "web:1"
	redisImage = "redis:1"
)

// machine has an engine, an agent, and a cable to the bridge that bears its name.
type machine struct {
	name, address string
	engine        *testkit.Dockerd
	agent         *node.Node
}

// ip runs lines of the ip command, wherever launch starts it.
func (r *rig) ip(launch func(*exec.Cmd) error, lines ...string) {
	r.Helper()
	var output strings.Builder
	command := exec.Command("ip", "-batch", "-")
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(strings.Join(lines, "\n")+"\n"), &output, &output
	r.must(launch(command))
	if err := command.Wait(); err != nil {
		r.Fatalf("ip %q: %v: %s", lines, err, &output)
	}
}

func (r *rig) ipHere(lines ...string) {
	r.Helper()
	r.ip((*exec.Cmd).Start, lines...)
}

func (r *rig) addMachine(name string) {
	m := &machine{name: name, address: fmt.Sprint("203.0.113.", 11+len(r.machines)), engine: testkit.StartDockerd(r.TB, false)}
	r.machines = append(r.machines, m)
	r.plugIn(m)
	r.must(m.engine.LoadDemo(image, "serve"))
	r.must(m.engine.LoadDemo(webImage, "serve", ":80"))
	r.must(m.engine.LoadDemo(redisImage, "serve", ":6379"))
	r.installAgent(m, "-etcd_servers="+etcdServers())
}

// installAgent gives a machine an agent with an empty root directory, and does not start it.
func (r *rig) installAgent(m *machine, flags ...string) {
	m.agent = node.New(r.TB, append(flags, "-hostname_override="+m.name, "-docker_endpoint=unix://"+m.engine.Socket(), "-max_backoff=1s")...)
	m.agent.Machine, m.agent.SendToken, m.agent.LogLines = m.engine, true, logLines
}

func (r *rig) plugIn(m *machine) {
	r.Helper()
	// The hardware address outlasts a power cut, as the others remember it.
	r.ipHere(fmt.Sprintf("link add %s type veth peer name eth0 address 02:00:00:00:01:%02x netns %d", m.name, slices.Index(r.machines, m), m.engine.PID()),
		"link set "+m.name+" master "+bridge+" up")
	r.ip(m.engine.Launch, "address add "+m.address+"/24 dev eth0", "link set eth0 up", "route add default via "+bridgeAddress)
}

func (r *rig) powerOff(m *machine) {
	r.Helper()
	// The kernel would remove it too, but at a time of its own.
	r.ipHere("link delete " + m.name)
	m.agent.Kill()
	m.engine.PowerOff()
}

func (r *rig) powerOn(m *machine) {
	r.Helper()
	r.must(m.engine.Start())
	r.plugIn(m)
	m.agent.Start()
}

func (r *rig) machine(name string) *machine {
	r.Helper()
	i := slices.IndexFunc(r.machines, func(m *machine) bool { return m.name == name })
	if i < 0 {
		r.Fatalf("there is no machine %q", name)
	}
	return r.machines[i]
}

// containers returns the ID and name of all that run. A restart changes the ID.
func (r *rig) containers(machines ...*machine) []string {
	r.Helper()
	var running []string
	for _, m := range machines {
		output, err := m.engine.Docker("ps", "--format={{.Names}}={{.ID}}")
		r.must(err)
		running = append(running, strings.Fields(output)...)
	}
	slices.Sort(running)
	return running
}

// expectUndisturbed checks that what containers returned earlier still runs.
func (r *rig) expectUndisturbed(earlier []string, machines ...*machine) {
	r.Helper()
	if len(earlier) == 0 {
		r.Fatal("no container ran")
	}
	now := r.containers(machines...)
	for _, container := range earlier {
		if !slices.Contains(now, container) {
			r.Errorf("%s has ended; these run: %v", container, now)
		}
	}
}

// agentPods returns the sorted names of the pods that the machine's own agent knows.
func (m *machine) agentPods() []string {
	m.agent.Helper()
	var list corev1.PodList
	m.agent.Must(json.Unmarshal([]byte(m.agent.Get("/pods")), &list))
	var names []string
	for _, pod := range list.Items {
		names = append(names, pod.Name)
	}
	slices.Sort(names)
	return names
}
