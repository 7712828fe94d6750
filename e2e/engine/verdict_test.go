//go:build e2e

package engine

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"podagent/internal/testkit/nettrace"
	"podagent/internal/testkit/node"
)

const (
	// netd names the agent's own pod, and its container.
	netd, sandbox = "netd", "net"
	// maxDead is the default of -maximum_dead_containers_per_container.
	maxDead = 2
)

// instance is a container in the engine's listing.
type instance struct {
	ID, State string
	Names     []string
	Labels    map[string]string
}

func (i instance) pod() string  { return i.Labels["io.kubernetes.pod.name"] }
func (i instance) path() string { return i.pod() + "/" + i.Labels["io.kubernetes.container.name"] }

func (r *rig) instances() (all []instance) {
	r.Helper()
	r.ask("/containers/json?all=1", &all)
	return all
}

// owned lists all that the test itself did not make, so that nothing escapes by its labels.
func (r *rig) owned() []instance {
	r.Helper()
	return slices.DeleteFunc(r.instances(), func(i instance) bool { return r.foreign[i.ID] != "" })
}

func (r *rig) running(pod, name string) instance {
	r.Helper()
	for _, i := range r.owned() {
		if i.State == "running" && i.path() == pod+"/"+name {
			return i
		}
	}
	r.Fatalf("%s/%s does not run", pod, name)
	return instance{}
}

// runningIDs lists what runs, but for the given pods.
func (r *rig) runningIDs(except ...string) (ids []string) {
	r.Helper()
	for _, i := range r.owned() {
		if i.State == "running" && !slices.Contains(except, i.pod()) {
			ids = append(ids, i.ID)
		}
	}
	return ids
}

// networks lists all but the engine's own.
func (r *rig) networks() (names []string) {
	r.Helper()
	var all []struct{ Name string }
	r.ask("/networks", &all)
	for _, network := range all {
		if !slices.Contains([]string{"bridge", "host", "none"}, network.Name) {
			names = append(names, network.Name)
		}
	}
	return names
}

// survives runs a fault, waits for convergence, and expects that the given containers still run.
func (r *rig) survives(untouched []string, fault func()) {
	r.Helper()
	fault()
	r.converge()
	now := r.runningIDs()
	for _, id := range untouched {
		if !slices.Contains(now, id) {
			r.Fatalf("container %.12s was stopped, though nothing had happened to it", id)
		}
	}
}

// converge waits until all is as declared, with nothing left over. What must
// never happen ends the test at once.
func (r *rig) converge() {
	r.Helper()
	lack := ""
	defer func() {
		if lack != "" {
			r.Logf("what is amiss: %s\n%s", lack, r.Try("GET", "/pods", "").Body)
		}
	}()
	r.Eventually("the machine is as declared", func() bool {
		for _, check := range []func() string{r.amissInEngine, r.amissInAgent, r.amissInTraffic, r.amissOnHost, r.amissInNetwork} {
			if lack = check(); lack != "" {
				return false
			}
		}
		return true
	})
	r.expectForeignUntouched()
	for _, name := range r.finished {
		if runs, _ := os.ReadFile(filepath.Join(r.runsDir(), name)); string(runs) != "x\n" {
			r.Fatalf("the runs of %s: %q; want one", name, runs)
		}
	}
}

func (r *rig) amissInEngine() string {
	r.Helper()
	live, dead, amiss := map[string]bool{}, map[string]int{}, ""
	for _, i := range r.owned() {
		_, declared := r.servers[i.pod()]
		declared = declared || i.pod() == netd || slices.ContainsFunc(r.finished, func(name string) bool { return strings.HasPrefix(i.pod(), name) })
		if i.State == "running" && live[i.path()] && r.bothRun(i.path()) {
			r.Fatalf("%s runs twice", i.path())
		}
		// The engine lists a start that failed as created.
		if i.State == "created" && r.inspect(i.ID).ExitCode != 0 {
			i.State = "exited"
		}
		switch {
		case !declared, i.State != "running" && i.State != "exited", i.State == "running" && live[i.path()]:
			amiss = fmt.Sprintf("%s is there, and %s", i.path(), i.State)
		case i.State == "running":
			live[i.path()] = true
		default:
			dead[i.path()]++
		}
	}
	want := map[string]bool{netd + "/" + sandbox: true, netd + "/" + netd: true}
	for name := range r.servers {
		want[name+"/c"], want[name+"/"+sandbox] = true, true
	}
	if !maps.Equal(live, want) {
		return fmt.Sprintf("running: %v; want %v", live, want)
	}
	for path, count := range dead {
		limit := maxDead
		if strings.HasSuffix(path, "/"+sandbox) {
			// Each dead container keeps its sandbox.
			limit *= 2
		}
		if count > limit {
			return fmt.Sprintf("%d dead instances of %s", count, path)
		}
	}
	return amiss
}

type state struct {
	Running  bool
	ExitCode int
}

func (r *rig) inspect(id string) state {
	r.Helper()
	var found struct{ State state }
	r.ask("/containers/"+id+"/json", &found)
	return found.State
}

// bothRun inspects, since the listing shows a container as running for a while after its exit.
func (r *rig) bothRun(path string) bool {
	r.Helper()
	count := 0
	for _, i := range r.owned() {
		if i.path() == path && r.inspect(i.ID).Running {
			count++
		}
	}
	return count > 1
}

func (r *rig) amissInAgent() string {
	r.Helper()
	if health := r.Try("GET", "/healthz", ""); health.Status != http.StatusOK {
		return "/healthz: " + health.Body
	}
	running := r.runningIDs()
	for name := range r.servers {
		status := r.Status(name)
		if !node.Ready(status) || !slices.Contains(running, strings.TrimPrefix(status.ContainerStatuses[0].ContainerID, "docker://")) {
			return fmt.Sprintf("%s is %s: %s %s", name, status.Phase, status.Reason, status.Message)
		}
	}
	if phase := r.Status("once").Phase; len(r.finished) > 0 && phase != "Succeeded" {
		return "the finished pod is " + string(phase)
	}
	return ""
}

func (r *rig) fetch(port int, path string) string {
	got, err := r.Fetch("GET", fmt.Sprintf("http://127.0.0.1:%d%s", port, path), "")
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(got.Body)
}

func (r *rig) amissInTraffic() string {
	r.Helper()
	unheard := map[string]bool{}
	for name, edition := range r.servers {
		if got := r.fetch(serverPort(name), "/files/memory/edition"); got != fmt.Sprint(edition) {
			return fmt.Sprintf("%s serves %q; want edition %d", name, got, edition)
		}
		unheard[name] = true
	}
	for range 8 * len(r.servers) {
		got := r.fetch(servicePort, "/")
		name := strings.TrimPrefix(got, "Hello from ")
		if r.servers[name] == 0 {
			return "the Service answers: " + got
		}
		delete(unheard, name)
	}
	if len(unheard) > 0 {
		return fmt.Sprint("the Service leaves out ", unheard)
	}
	byName := r.Try("GET", fmt.Sprintf("/run/a/c?cmd=/demo&cmd=get&cmd=http://web:%d", servicePort), "")
	if byName.Status != http.StatusOK {
		return "a pod cannot reach the Service by its name: " + byName.Body
	}
	return ""
}

func (r *rig) amissOnHost() string {
	r.Helper()
	if networks := r.networks(); len(networks) > 0 {
		return fmt.Sprint("the engine has the networks ", networks)
	}
	dirs, err := os.ReadDir(filepath.Join(r.Root, "pods"))
	r.Must(err)
	if want := len(r.servers) + len(r.finished); len(dirs) != want {
		return fmt.Sprintf("%d pod directories; want %d", len(dirs), want)
	}
	mounts, err := os.ReadFile(fmt.Sprintf("/proc/%d/mounts", r.PID()))
	r.Must(err)
	if count := strings.Count(string(mounts), " "+r.Root+"/"); count != len(r.servers) {
		return fmt.Sprintf("%d mounts in the root directory; want %d", count, len(r.servers))
	}
	return ""
}

func (r *rig) kernel() nettrace.Machine { return nettrace.Machine{TB: r.TB, PID: r.engine.PID()} }

// heldPorts leaves out the agent's own, and the node port that it picks.
func (r *rig) heldPorts() []int {
	r.Helper()
	return slices.DeleteFunc(r.kernel().Listening(), func(port int) bool { return port < serverPort("a") || port > servicePort })
}

func (r *rig) amissInNetwork() string {
	r.Helper()
	ports, addresses := []int{servicePort}, []string{}
	for name := range r.servers {
		ports, addresses = append(ports, serverPort(name)), append(addresses, r.Status(name).PodIP)
	}
	slices.Sort(ports)
	if held := r.heldPorts(); !slices.Equal(held, ports) {
		return fmt.Sprintf("the ports %v are held; want %v", held, ports)
	}
	traces := r.kernel().Traces()
	routed := slices.Concat(slices.Collect(maps.Values(traces.Veths))...)
	slices.Sort(routed)
	if slices.Sort(addresses); len(traces.Veths) != len(addresses) || !slices.Equal(routed, addresses) {
		return fmt.Sprintf("the links are %v; want one for each of %v", traces.Veths, addresses)
	}
	if len(traces.Bridges) != 1 || len(traces.Tables) != 1 || strings.Count(fmt.Sprint(traces.Firewall), "-A FORWARD") != 1 {
		return fmt.Sprintf("the host has %+v; want a bridge, a table, and one rule in FORWARD", traces)
	}
	return ""
}

func (r *rig) expectForeignUntouched() {
	r.Helper()
	states := map[string]string{}
	for _, i := range r.instances() {
		states[i.ID] = i.State
	}
	for id, want := range r.foreign {
		if states[id] != want {
			r.Fatalf("somebody else's container %.12s is %q; want %q", id, states[id], want)
		}
		for _, request := range r.relay.seen(id) {
			if !strings.HasPrefix(request, "GET ") {
				r.Fatalf("the agent touched somebody else's container: %s", request)
			}
		}
	}
}

func (r *rig) serviceAddress() string { return r.Get("/run/a/c?cmd=/demo&cmd=resolve&cmd=web") }
