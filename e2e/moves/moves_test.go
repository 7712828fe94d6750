//go:build e2e

package moves

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
)

func TestMovedRoot(t *testing.T) {
	r := newRig(t)
	r.Start()
	r.declare()
	r.Apply(`{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {selector: {app: db}, ports: [{port: 80}]}}`)
	address := func() string {
		_, rest, _ := strings.Cut(r.Get("/api/v1/namespaces/default/services/db"), `"clusterIP":`)
		return strings.Split(rest, ",")[0]
	}
	before := address()
	if traces := r.traces(); len(traces.Tables) != 1 || len(traces.Bridges) != 1 || len(traces.Veths) == 0 || len(traces.Firewall) == 0 {
		t.Fatalf("the network is %+v, so its absence would prove nothing", traces)
	}
	r.Stop()
	r.finishLate()

	t.Log("a symlink leads to the same directory, and a backup has borrowed a container's mounts")
	db, err := r.docker.Docker("ps", "--quiet", "--filter=name=k8s_c.*_db")
	r.Must(err)
	_, err = r.docker.Docker("run", "--detach", "--name=backup", "--network=none", "--volumes-from="+strings.TrimSpace(db), r.image, "sleep")
	r.Must(err)
	original := r.relocate(`ln -s "$1" "$2"`, "link")
	r.Start()
	r.expectOneWriter()
	r.Stop()
	_, err = r.docker.Docker("rm", "--force", "backup")
	r.Must(err)
	r.Root = original

	t.Log("renamed, with a copy in its place")
	r.forgetEngine()
	r.relocate(`mv "$1" "$2"; mkdir "$1"; cp "$2/lock" "$2/catalog.json" "$1"`, "it's moved")
	if report, _ := r.try(`podagent doctor -root_dir "$1" "$2"`, original, r.Flags[0]); !strings.Contains(report, "warn  pods") {
		t.Errorf("doctor does not warn of the old path:\n%s", report)
	}
	r.mend(r.refused())
	r.Start()
	r.expectOneWriter()
	r.expectRanOnce("done", "late")
	if after := address(); after != before || before == "" {
		t.Errorf("the Service was at %s and is at %s", before, after)
	}
	r.Stop()

	t.Log("reached through a bind mount, while the engine is late")
	r.relocate(`mkdir "$2"; mount --bind "$1" "$2"`, "bound")
	r.docker.Stop(syscall.SIGTERM)
	r.Start()
	r.shareToken()
	r.Must(r.docker.Start())
	r.Eventually("the agent refuses", func() bool { return advice.MatchString(r.Log()) })
	r.Kill()
	r.mend(advice.FindStringSubmatch(r.Log())[1])
	r.Start()
	r.expectOneWriter()
	r.expectRanOnce("done", "late")
}

func TestMoveToAnotherFileSystem(t *testing.T) {
	r := newRig(t)
	r.Start()
	r.declare()
	r.Stop()
	// mv cannot delete the mount points, and says so.
	former := r.relocate(`mkdir "${2%/*}"; mount -t tmpfs none "${2%/*}"; mv "$1" "$2" || test -d "$2/claims"`, "disk/root")
	r.sh(r.refused())
	r.sh(`rm -r "$1"`, former)
	r.expectNothingLeft()
	r.Start()
	// What the pod wrote as it stopped went to the deleted files.
	r.expectFile("db", "start\nstart\n")
	r.shareToken()
	r.expectRanOnce("done")
}

func TestMoveAfterReboot(t *testing.T) {
	r := newRig(t)
	r.Start()
	r.declare()
	r.Stop()
	r.finishLate()
	r.docker.PowerOff()
	r.Must(r.docker.Start())
	former := r.relocate(`mv "$1" "$2"`, "moved")
	r.Start()
	r.expectFile("db", "start\nstart\n")
	r.expectRanOnce("done", "late")
	networks, err := r.docker.Docker("network", "ls", "--quiet", "--filter=label=podagent.owner="+former)
	if left := r.listed("--all", "--filter=label=podagent.owner="+former); left > 0 || networks != "" || err != nil {
		t.Errorf("the former path still has %d containers and the networks %q: %v", left, networks, err)
	}
}

func TestCopiedRoot(t *testing.T) {
	r := newRig(t)
	shared := filepath.Join(r.Dir, "shared")
	r.Must(os.Mkdir(shared, 0o755))
	r.Start()
	r.declare()
	r.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: outside}, spec: {volumes: [{name: v, hostPath: {path: %q}}],
  containers: [{name: c, image: %q, args: [append, /v/log, start, "--", sleep], volumeMounts: [{name: v, mountPath: /v}]}]}}`, shared, r.image))
	starts := func() int { return strings.Count(r.read(filepath.Join(shared, "log")), "start") }
	r.Eventually("the pod has written", func() bool { return starts() == 1 })
	r.Stop()

	copied := &rig{Node: node.New(t), docker: r.docker}
	copied.useDocker(r.docker)
	r.sh(`cp -a "$1" "$2"`, r.Root, copied.Root)
	copied.Start()
	r.Start()
	copied.expectFile("db", "start\nstart\n")
	copied.expectRanOnce("done")
	copied.Await("outside", "waits for the original", func(status corev1.PodStatus) bool {
		return status.Reason == "VolumeInUse" && strings.Contains(status.Message, r.Root)
	})
	r.expectOneWriter()
	if starts() != 1 {
		t.Fatal("the host path has a second writer")
	}

	r.Stop()
	r.podagent(0, "reset")
	copied.AwaitReady("outside")
	if left, traces := r.listed("--all", "--filter=label=podagent.owner="+r.Root), r.traces(); left > 0 || len(traces.Tables) != 1 || len(traces.Bridges) != 1 {
		t.Errorf("the original has %d containers left, and the machine %+v; want only the copy's network", left, traces)
	}
	copied.expectFile("db", "start\nstart\n")
}

func TestSwitchOfEngine(t *testing.T) {
	r := newRig(t)
	containerd, outside := testkit.StartContainerd(t), node.New(t).Machine
	useContainerd := func() { r.Machine, r.Flags = outside, []string{"-container_runtime_endpoint=" + containerd.Socket()} }
	r.Start()
	r.declare()
	r.Stop()

	t.Log("to a Docker from whose machine the pods' processes cannot be seen")
	r.useDocker(testkit.StartDockerd(t, false))
	if command := r.refused(); !strings.HasSuffix(command, r.docker.Socket()) {
		t.Errorf("%s does not name the first engine", command)
	}

	t.Log("to containerd")
	r.forgetEngine()
	useContainerd()
	command := r.refused()
	r.useDocker(r.docker)
	r.mend(command)
	useContainerd()
	r.Start()
	r.expectOneWriter()
	r.expectRanOnce("done")
	r.Stop()

	t.Log("back, and moved as well")
	r.forgetEngine()
	r.relocate(`mv "$1" "$2"`, "moved")
	r.Flags = []string{"-docker_endpoint=" + r.docker.Socket()}
	r.mend(r.refused())
	r.useDocker(r.docker)
	r.Start()
	r.expectOneWriter()
	r.expectRanOnce("done")
}
