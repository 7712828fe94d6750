//go:build e2e

package moves

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
	"podagent/internal/testkit/nettrace"
	"podagent/internal/testkit/node"
)

func TestMain(m *testing.M) {
	os.Exit(node.WithBinary(func() int { return testkit.Isolated(m.Run) }))
}

// rig is an agent on a machine with a Docker of its own.
type rig struct {
	*node.Node
	docker *testkit.Dockerd
	image  string
	// stops is how often the pod db has been stopped gracefully.
	stops int
}

// newRig makes the test parallel. The agent has not started.
func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{Node: node.New(t), docker: testkit.StartDockerd(t, true), image: testkit.Image(t)}
	t.Cleanup(r.Kill)
	r.useDocker(r.docker)
	r.Must(r.docker.LoadDemo(r.image, "serve"))
	return r
}

func (r *rig) useDocker(docker *testkit.Dockerd) {
	r.Machine, r.Flags, r.SendToken = docker, []string{"-docker_endpoint=unix://" + docker.Socket()}, true
}

// declare starts db, which notes its starts and stops on a claim, and two pieces
// of work: done has finished, and late does once its claim has the file "go".
func (r *rig) declare() {
	r.Helper()
	r.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}` +
		r.pod("db", "Always", "on-term /data/db term -- append /data/db start -- sleep", "lifecycle: {preStop: {exec: {command: [/demo, append, /data/db, hook]}}}") +
		r.pod("late", "OnFailure", "await /data/go -- append /data/late ran", ""))
	r.Post(r.pod("done", "OnFailure", "append /data/done ran", ""))
	r.awaitPhase("done", corev1.PodSucceeded)
	r.expectOneWriter()
}

func (r *rig) pod(name, policy, args, more string) string {
	return fmt.Sprintf(`
---
{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {restartPolicy: %s,
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: fast, emptyDir: {medium: Memory}}],
  containers: [{name: c, image: %q, args: ["%s"], volumeMounts: [{name: data, mountPath: /data}, {name: data, mountPath: /part, subPath: part}, {name: fast, mountPath: /fast}], %s}]}}
`, name, policy, r.image, strings.ReplaceAll(args, " ", `", "`), more)
}

func (r *rig) claim(name string) string { return filepath.Join(r.Root, "claims/default/data", name) }

// read goes through the machine, which may have mounts of its own.
func (r *rig) read(path string) string {
	text, _ := r.try(`cat "$1"`, path)
	return text
}

func (r *rig) awaitPhase(pod string, phase corev1.PodPhase) {
	r.Helper()
	r.Await(pod, "is "+string(phase), func(status corev1.PodStatus) bool { return status.Phase == phase })
}

// finishLate lets the pod end while no agent sees it.
func (r *rig) finishLate() {
	r.Helper()
	r.sh(`touch "$1"`, r.claim("go"))
	r.Eventually("late has ended", func() bool { return r.listed("--filter=name=k8s_c.*_late") == 0 })
}

func (r *rig) listed(filters ...string) int {
	r.Helper()
	ids, err := r.docker.Docker(append([]string{"ps", "--quiet"}, filters...)...)
	r.Must(err)
	return len(strings.Fields(ids))
}

// expectOneWriter checks that db runs, and that each earlier start was followed by a graceful stop.
func (r *rig) expectOneWriter() {
	r.Helper()
	r.AwaitReady("db")
	r.expectFile("db", strings.Repeat("start\nhook\nterm\n", r.stops)+"start\n")
}

func (r *rig) expectFile(name, want string) {
	r.Helper()
	var got string
	r.Eventually("the claim's file "+name+" is written", func() bool {
		got = r.read(r.claim(name))
		return len(got) >= len(want)
	})
	if got != want {
		r.Fatalf("the claim's file %s holds %q; want %q", name, got, want)
	}
}

func (r *rig) expectRanOnce(pods ...string) {
	r.Helper()
	for _, pod := range pods {
		r.awaitPhase(pod, corev1.PodSucceeded)
		r.expectFile(pod, "ran\n")
	}
}

// try runs a script on the agent's machine, where podagent is the program under test.
func (r *rig) try(script string, args ...string) (output string, code int) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "sh", append([]string{"-ec", `podagent() { exec "$0" "$@"; }; ` + script, node.Binary()}, args...)...)
	var text strings.Builder
	command.Stdout, command.Stderr = &text, &text
	r.Must(r.Machine.Launch(command))
	_ = command.Wait()
	return text.String(), command.ProcessState.ExitCode()
}

func (r *rig) sh(script string, args ...string) string {
	r.Helper()
	return r.expectExit(0, script, args...)
}

func (r *rig) expectExit(want int, script string, args ...string) string {
	r.Helper()
	output, code := r.try(script, args...)
	if code != want {
		r.Fatalf("%s %q: exit code %d; want %d:\n%s", script, args, code, want, output)
	}
	return output
}

// podagent runs the program with the node's flags.
func (r *rig) podagent(want int, command ...string) string {
	r.Helper()
	return r.expectExit(want, `podagent "$@"`, slices.Concat(command, r.Arguments())...)
}

var advice = regexp.MustCompile("`(podagent reset [^`]+_endpoint [^`]+)`")

// refused checks that the agent does not start, and returns the command that both it and doctor name.
func (r *rig) refused() string {
	r.Helper()
	refusal := r.podagent(1)
	match := advice.FindStringSubmatch(refusal)
	if match == nil {
		r.Fatalf("the refusal names no command:\n%s", refusal)
	}
	if report := r.podagent(1, "doctor"); !strings.Contains(report, "FAIL  pods") || !strings.Contains(report, match[0]) {
		r.Fatalf("doctor does not name %s:\n%s", match[0], report)
	}
	return match[1]
}

// mend runs the command as pasted into a shell, where the variables name yet another engine.
func (r *rig) mend(command string) {
	r.Helper()
	r.sh("export PODAGENT_CONTAINER_RUNTIME_ENDPOINT=$1 PODAGENT_DOCKER_ENDPOINT=$1; "+command, filepath.Join(r.Dir, "none.sock"))
	r.stops++
	r.expectNothingLeft()
}

func (r *rig) traces() nettrace.Traces {
	r.Helper()
	return nettrace.Machine{TB: r.TB, PID: r.docker.PID()}.Traces()
}

// expectNothingLeft is for a machine whose only agent has been reset, whatever path that had.
func (r *rig) expectNothingLeft() {
	r.Helper()
	if left, traces := r.listed("--all"), r.traces(); left > 0 || !traces.Empty() {
		r.Fatalf("%d containers are left, and of the network %+v", left, traces)
	}
}

// relocate runs a script with the root directory and a new path, which becomes the agent's.
func (r *rig) relocate(script, name string) (former string) {
	r.Helper()
	former, r.Root = r.Root, filepath.Join(r.Dir, name)
	r.sh(script, former, r.Root)
	return former
}

// forgetEngine leaves the directory as the first release does.
func (r *rig) forgetEngine() {
	r.Helper()
	r.Must(os.Remove(filepath.Join(r.Root, "engine.json")))
}

// shareToken is for a root directory that is mounted on the machine alone.
func (r *rig) shareToken() {
	r.Helper()
	path := filepath.Join(r.Root, "tokens", "admin")
	token := r.read(path)
	r.Must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.Must(os.WriteFile(path, []byte(token), 0o600))
}
