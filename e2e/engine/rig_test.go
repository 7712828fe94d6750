//go:build e2e

package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
)

const (
	// image is pulled at every first start, for its tag, from a registry that is not there.
	image        = "127.0.0.1:5000/app:latest"
	foreignImage = "theirs:1"
	// servicePort is the host port of the Service.
	servicePort = 9000
)

func TestMain(m *testing.M) {
	if os.Getenv(listenerVariable) != "" {
		listenUntilInputEnds()
		return
	}
	os.Exit(node.WithBinary(func() int { return testkit.WithDockerds(m.Run) }))
}

// rig is a machine with an engine and an agent of its own.
type rig struct {
	*node.Node
	engine *testkit.Dockerd
	relay  *relay
	// servers has the edition of each pod that must serve, by name.
	servers map[string]int
	// finished names the pods that have run to their end.
	finished []string
	// foreign has the state that each of somebody else's containers must be in, by ID.
	foreign map[string]string
}

// newRig starts the engine, and not the agent. Its test runs in parallel.
func newRig(t *testing.T, liveRestore bool, flags ...string) *rig {
	t.Parallel()
	r := &rig{engine: testkit.StartDockerd(t, liveRestore), servers: map[string]int{}, foreign: map[string]string{}}
	r.Node = node.New(t)
	r.relay = startRelay(t, filepath.Join(r.Dir, "relay.sock"), r.engine.Socket())
	r.moveRelayToMachine()
	r.Machine, r.SendToken = r.engine, true
	r.Flags = append([]string{"-docker_endpoint=unix://" + r.relay.socket, "-max_backoff=1s"}, flags...)
	r.Must(r.engine.LoadDemo(image, "serve"))
	return r
}

// step runs one case of a test, which ends with the first that fails.
func (r *rig) step(name string, run func()) {
	parent := r.TB.(*testing.T)
	passed := parent.Run(name, func(t *testing.T) {
		r.TB = t
		defer func() { r.TB = parent }()
		run()
	})
	if !passed {
		parent.FailNow()
	}
}

func (r *rig) docker(args ...string) string {
	r.Helper()
	output, err := r.engine.Docker(args...)
	r.Must(err)
	return output
}

// ask is for what is polled, where the docker command would cost too much.
func (r *rig) ask(path string, answer any) {
	r.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", r.engine.Socket())
	}}}
	response, err := client.Get("http://docker" + path)
	r.Must(err)
	defer response.Body.Close()
	r.Must(json.NewDecoder(response.Body).Decode(answer))
}

func serverPort(name string) int { return 8000 + int(name[0]) }

// server returns a pod that serves its edition on a host port. Its name is one
// letter. The edition reaches it through an init container and a memory volume.
func (r *rig) server(name string, edition int) string {
	r.servers[name] = edition
	return fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata: {name: %s, labels: {app: web}}
spec:
  terminationGracePeriodSeconds: 2
  volumes: [{name: memory, emptyDir: {medium: Memory}}, {name: disk, emptyDir: {}}]
  initContainers:
  - name: prepare
    image: %[2]s
    args: [write, /memory/edition, "%[3]d", --, append, /memory/inits, x, --, append, /disk/inits, x]
    volumeMounts: [{name: memory, mountPath: /memory}, {name: disk, mountPath: /disk}]
  containers:
  - name: c
    image: %[2]s
    env: [{name: EDITION, value: "%[3]d"}]
    ports: [{name: http, containerPort: 8080, hostPort: %[4]d, hostIP: 127.0.0.1}]
    volumeMounts: [{name: memory, mountPath: /memory}, {name: disk, mountPath: /disk}]
`, name, image, edition, serverPort(name))
}

var service = fmt.Sprintf(`---
apiVersion: v1
kind: Service
metadata: {name: web, annotations: {podagent/host-ip: 127.0.0.1}}
spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: %d, targetPort: http}]}
`, servicePort)

// oneOffs returns a Job and a pod that each note their run in a file of the host.
func (r *rig) oneOffs() string {
	r.finished = []string{"job", "once"}
	spec := func(name string) string {
		return fmt.Sprintf(`{restartPolicy: OnFailure, volumes: [{name: v, hostPath: {path: %s, type: DirectoryOrCreate}}],
  containers: [{name: c, image: %q, args: [append, /runs/%s, x], volumeMounts: [{name: v, mountPath: /runs}]}]}`, r.runsDir(), image, name)
	}
	return "---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: job}\nspec: {template: {spec: " + spec("job") + "}}\n" +
		"---\napiVersion: v1\nkind: Pod\nmetadata: {name: once}\nspec: " + spec("once") + "\n"
}

func (r *rig) runsDir() string { return filepath.Join(r.Dir, "runs") }

// populate starts the agent with the servers a, from a file, and b, posted,
// their Service and some finished work, beside somebody else's containers.
func (r *rig) populate() {
	r.Helper()
	r.WriteFile("a.yaml", r.server("a", 1))
	r.Start()
	r.Apply(r.server("b", 1) + service + r.oneOffs())
	r.Must(r.engine.LoadDemo(foreignImage, "sleep"))
	// One has the name of a container of the agent's, and one has its labels.
	r.AwaitReady("a")
	model := r.running("a", "c")
	lookalike := model.Names[0][1:len(model.Names[0])-8] + "00000000"
	run := []string{"run", "--detach", "--network=none"}
	r.foreign[r.docker(append(run, "--name", lookalike, foreignImage)...)] = "running"
	for key, value := range model.Labels {
		run = append(run, "--label", key+"="+value)
	}
	r.foreign[r.docker(append(run, foreignImage)...)] = "running"
	r.converge()
}

// foreignDied notes that the engine has ended somebody else's containers.
func (r *rig) foreignDied() {
	for id := range r.foreign {
		r.foreign[id] = "exited"
	}
}

// reviveForeign does what their owner would, and keeps them from being pruned.
func (r *rig) reviveForeign() {
	r.Helper()
	for id, state := range r.foreign {
		if state != "running" {
			r.docker("start", id)
			r.foreign[id] = "running"
		}
	}
}

// awaitHealth waits until /healthz has that status and holds part.
func (r *rig) awaitHealth(status int, part string) {
	r.Helper()
	r.Eventually(fmt.Sprintf("/healthz gives %d with %q", status, part), func() bool {
		r.Get("/pods")
		got := r.Try("GET", "/healthz", "")
		return got.Status == status && strings.Contains(got.Body, part)
	})
}

func (r *rig) awaitOutage() {
	r.Helper()
	r.awaitHealth(http.StatusServiceUnavailable, "Docker")
}

// restartEngine stops the engine, lets the agent notice, and starts it again.
func (r *rig) restartEngine(signal syscall.Signal, meanwhile func()) {
	r.Helper()
	r.engine.Stop(signal)
	r.awaitOutage()
	meanwhile()
	r.Must(r.engine.Start())
	if !r.engine.LiveRestore {
		r.foreignDied()
	}
}

// reboot cuts the power. The agent comes up before the engine.
func (r *rig) reboot() {
	r.Helper()
	r.Kill()
	r.engine.PowerOff()
	r.foreignDied()
	r.Must(r.engine.PowerOn())
	r.moveRelayToMachine()
	r.Start()
	r.awaitOutage()
	r.Must(r.engine.Start())
}

// behindItsBack freezes the agent, so that it meets all of a fault at once.
func (r *rig) behindItsBack(fault func()) {
	r.Helper()
	r.Must(syscall.Kill(r.PID(), syscall.SIGSTOP))
	fault()
	r.Must(syscall.Kill(r.PID(), syscall.SIGCONT))
}

// wipe kills all that the agent runs, and prunes it with its images.
func (r *rig) wipe() {
	r.Helper()
	r.reviveForeign()
	r.behindItsBack(func() {
		r.docker(append([]string{"kill"}, r.runningIDs()...)...)
		r.Eventually("the prune leaves nothing of the agent's", func() bool {
			r.docker("system", "prune", "--all", "--force")
			return len(r.owned()) == 0 && r.docker("images", "--format={{.Repository}}:{{.Tag}}") == foreignImage
		})
	})
}

func (r *rig) onMachine(program string, args ...string) {
	r.Helper()
	command := exec.Command(program, args...)
	r.Must(r.engine.Launch(command))
	r.Must(command.Wait())
}
