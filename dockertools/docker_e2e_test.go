//go:build e2e

package dockertools_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"podagent/agent/container"
	"podagent/dockertools"
	"podagent/internal/runtimes/oomkill"
	"podagent/internal/testkit"
)

// agent is a runtime on the real engine, with an owner of its own.
type agent struct {
	*dockertools.Runtime
	t     *testing.T
	owner string
}

func newAgent(t *testing.T, options dockertools.Options) agent {
	t.Helper()
	options.Owner = filepath.Join(t.TempDir(), "root "+rand.Text())
	testkit.CleanUpOwner(t, options.Owner)
	runtime, err := dockertools.New(options)
	must(t, err)
	t.Cleanup(func() { runtime.Close() })
	return agent{runtime, t, options.Owner}
}

func (a agent) runPod() container.ID {
	a.t.Helper()
	id, err := a.RunPod(a.t.Context(), webSandbox)
	must(a.t, err)
	return id
}

func (a agent) start(sandbox container.ID, config container.Config) container.ID {
	a.t.Helper()
	config.Pod, config.Meta = webPod, container.Meta{Name: "app", Hash: "cd34"}
	if config.ImageID == "" {
		config.ImageID = testkit.Image(a.t)
	}
	id, err := a.CreateContainer(a.t.Context(), sandbox, config)
	must(a.t, err)
	must(a.t, a.StartContainer(a.t.Context(), id))
	return id
}

// finish runs a container to its end.
func (a agent) finish(sandbox container.ID, config container.Config) (status container.Status, log string) {
	a.t.Helper()
	id := a.start(sandbox, config)
	testkit.Eventually(a.t, "the container exits", func() bool {
		var err error
		status, err = a.ContainerStatus(a.t.Context(), id)
		must(a.t, err)
		return status.State == container.StateExited
	})
	stream, err := a.Logs(a.t.Context(), id, container.LogOptions{})
	must(a.t, err)
	defer stream.Close()
	text, err := io.ReadAll(stream)
	must(a.t, err)
	return status, string(text)
}

func (a agent) networks() []string {
	return strings.Fields(testkit.Docker(a.t, "network", "ls", "--quiet", "--filter=label=podagent.owner="+a.owner))
}

// commit makes an image of a container, labels included, until the test ends.
func commit(t *testing.T, id container.ID, changes ...string) string {
	image := "podagent-test-commit:" + strings.ToLower(rand.Text())
	testkit.Docker(t, append(append([]string{"commit", "--pause=false"}, changes...), string(id), image)...)
	t.Cleanup(func() {
		for user := range strings.FieldsSeq(testkit.Docker(t, "ps", "--all", "--quiet", "--filter=ancestor="+image)) {
			testkit.Docker(t, "rm", "--force", "--volumes", user)
		}
		testkit.Docker(t, "rmi", image)
	})
	return image
}

func TestContainersShareTheSandbox(t *testing.T) {
	t.Parallel()
	a := newAgent(t, dockertools.Options{})
	sandbox := a.runPod()
	server := a.start(sandbox, container.Config{})
	report := []string{"hostname", "--", "ns", "net", "--", "ns", "ipc"}
	want, err := a.Exec(t.Context(), server, append([]string{"/demo"}, report...), 4096)
	must(t, err)
	if _, got := a.finish(sandbox, container.Config{Args: report}); got != string(want) || !strings.HasPrefix(got, "web\n") {
		t.Errorf("one container sees %q, the other %q", got, want)
	}

	status, err := a.SandboxStatus(t.Context(), sandbox)
	must(t, err)
	neighbour := a.start(a.runPod(), container.Config{Args: []string{"sleep"}})
	testkit.Eventually(t, "another pod reaches the pod's IP", func() bool {
		return errorOf(a.Exec(t.Context(), neighbour, []string{"/demo", "get", "http://" + status.IP + ":8080/healthz"}, 0)) == nil
	})
	resolvers, err := a.Exec(t.Context(), server, []string{"/demo", "cat", "/etc/resolv.conf"}, 4096)
	if !strings.Contains(string(resolvers), "nameserver "+status.Nameserver+"\n") {
		t.Errorf("the nameserver is %q, but the engine wrote %q, %v", status.Nameserver, resolvers, err)
	}
	kernelView, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", status.PID))
	must(t, err)
	for _, want := range []string{"Uid:\t65535", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1"} {
		if !strings.Contains(string(kernelView), want) {
			t.Errorf("the sandbox's process lacks %q", want)
		}
	}
}

func TestMounts(t *testing.T) {
	t.Parallel()
	a, dir := newAgent(t, dockertools.Options{}), t.TempDir()
	sandbox, hosts := a.runPod(), filepath.Join(dir, "hosts")
	must(t, os.WriteFile(hosts, []byte("10.0.0.1 db\n"), 0o644))
	status, log := a.finish(sandbox, container.Config{
		Args:   []string{"cat", "/etc/hosts", "--", "write", "/rw/new", "x", "--", "write", "/ro/other", "x"},
		Mounts: []container.Mount{{HostPath: hosts, ContainerPath: "/etc/hosts"}, {HostPath: dir, ContainerPath: "/rw"}, {HostPath: dir, ContainerPath: "/ro", ReadOnly: true}},
	})
	if status.ExitCode != 1 || !strings.Contains(log, "10.0.0.1 db\n") || !strings.Contains(log, "/ro/other: read-only") {
		t.Errorf("exit code %d, log %q", status.ExitCode, log)
	}
	must(t, errorOf(os.Stat(filepath.Join(dir, "new"))))

	missing := filepath.Join(dir, "missing")
	_, err := a.CreateContainer(t.Context(), sandbox, container.Config{
		Pod: webPod, ImageID: testkit.Image(t), Mounts: []container.Mount{{HostPath: missing, ContainerPath: "/data"}},
	})
	wantError(t, err, nil, missing)
}

func TestLimits(t *testing.T) {
	t.Parallel()
	a := newAgent(t, dockertools.Options{})
	sandbox := a.runPod()
	status, _ := a.finish(sandbox, container.Config{Args: []string{"alloc", "200"}, Resources: container.Resources{MemoryLimit: 32 << 20}})
	if status.ExitCode != 137 || status.Reason != container.ReasonOOMKilled {
		t.Errorf("over its memory limit: %+v", status)
	}
	status.Reason = container.ReasonError
	if status = new(oomkill.Detector).Review(status); status.Reason != container.ReasonOOMKilled {
		t.Errorf("had the engine missed the kill: %+v", status)
	}
	status, _ = a.finish(sandbox, container.Config{Args: []string{"exit", "0"}, Resources: container.Resources{CPULimit: 2_000_000, CPUShares: 2_048_000}})
	if status.Reason != container.ReasonCompleted {
		t.Errorf("with more CPU than the host has: %+v", status)
	}
}

func TestImageVolumesAndHealthchecks(t *testing.T) {
	t.Parallel()
	a := newAgent(t, dockertools.Options{})
	sandbox := a.runPod()
	image := commit(t, a.start(sandbox, container.Config{}), "--change=VOLUME /data", `--change=HEALTHCHECK CMD ["/demo","exit","1"]`)
	id := a.start(sandbox, container.Config{ImageID: image})
	volume, health, _ := strings.Cut(testkit.Docker(t, "inspect", `--format={{(index .Mounts 0).Name}} {{json (index .State "Health")}}`, string(id)), " ")
	if health != "null" {
		t.Errorf("the image's health check runs: %s", health)
	}
	must(t, a.RemoveContainer(t.Context(), id))
	if left := testkit.Docker(t, "volume", "ls", "--quiet", "--filter=name="+volume); left != "" {
		t.Errorf("volume %s was left behind", left)
	}
}

func TestNetworkIsMadeOnceAndAgain(t *testing.T) {
	t.Parallel()
	a := newAgent(t, dockertools.Options{})
	must(t, a.RemoveNetwork(t.Context()))
	burst := func() []container.ID {
		sandboxes := make([]container.ID, 3)
		var starts sync.WaitGroup
		for i := range sandboxes {
			starts.Go(func() {
				var err error
				if sandboxes[i], err = a.RunPod(t.Context(), webSandbox); err != nil {
					t.Error(err)
				}
			})
		}
		starts.Wait()
		if networks := a.networks(); len(networks) != 1 {
			t.Fatalf("networks: %q", networks)
		}
		return sandboxes
	}
	removeAll := func(sandboxes []container.ID) {
		for _, sandbox := range sandboxes {
			must(t, a.RemovePod(t.Context(), sandbox))
		}
	}

	removeAll(burst())
	testkit.Docker(t, "network", "rm", a.networks()[0])
	sandboxes := burst()

	must(t, a.RemoveNetwork(t.Context()))
	if len(a.networks()) != 1 {
		t.Error("a network in use was removed")
	}
	removeAll(sandboxes)
	must(t, a.RemoveNetwork(t.Context()))
	if pods, err := a.ListPods(t.Context(), ""); len(a.networks()) != 0 || len(pods) != 0 || err != nil {
		t.Errorf("left behind: %q, %+v, %v", a.networks(), pods, err)
	}
}

func TestOutsideInterference(t *testing.T) {
	t.Parallel()
	a := newAgent(t, dockertools.Options{SandboxImage: testkit.Image(t)})
	sandbox := a.runPod()
	sleeper := container.Config{Args: []string{"sleep"}}
	paused, orphan, renamed := a.start(sandbox, sleeper), a.start(sandbox, sleeper), a.start(sandbox, sleeper)

	testkit.Docker(t, "pause", string(paused))
	must(t, a.KillContainer(t.Context(), paused, time.Second))

	testkit.Docker(t, "rename", string(renamed), "kept-"+rand.Text())
	testkit.Docker(t, "rm", "--force", string(sandbox))
	must(t, a.RemovePod(t.Context(), sandbox))
	wantError(t, errorOf(a.ContainerStatus(t.Context(), orphan)), container.ErrNotFound)
	must(t, a.RemoveContainer(t.Context(), renamed))
	if state := testkit.Docker(t, "inspect", "--format={{.State.Status}}", string(renamed)); state != "running" {
		t.Errorf("a container that was renamed out of the agent's hands is %s", state)
	}
}

func TestPullFromPrivateRegistry(t *testing.T) {
	a, host := newAgent(t, dockertools.Options{}), testkit.StartRegistry(t, true, nil)
	ref := host + "/app:1"
	auths := func(password string) string {
		return fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, host, base64.StdEncoding.EncodeToString([]byte(testkit.RegistryUser+":"+password)))
	}
	installHelper(t, "test", fmt.Sprintf(`[ "$1 $(cat)" = "get %s" ] && echo '{"Username":%q,"Secret":%q}'`, host, testkit.RegistryUser, testkit.RegistryPassword))

	for _, refused := range []string{"{}", auths("wrong-password")} {
		useDockerConfig(t, refused)
		wantError(t, a.PullImage(t.Context(), ref, nil, nil), nil, "cannot pull "+ref, "auth")
	}
	for _, accepted := range []string{auths(testkit.RegistryPassword), `{"credsStore":"test"}`, fmt.Sprintf(`{"credHelpers":{%q:"test"}}`, host)} {
		useDockerConfig(t, accepted)
		must(t, a.PullImage(t.Context(), ref, nil, nil))
		must(t, a.RemoveImage(t.Context(), ref))
	}
}

func TestPullFromStalledRegistry(t *testing.T) {
	useDockerConfig(t, "{}")
	host := testkit.StartRegistry(t, false, func(w http.ResponseWriter, r *http.Request, blob []byte) {
		_, _ = w.Write(blob[:len(blob)/2])
		<-r.Context().Done()
	})
	a := newAgent(t, dockertools.Options{PullStallTimeout: time.Second})
	wantError(t, a.PullImage(t.Context(), host+"/app:1", nil, nil), nil, "no progress for 1s")
}
