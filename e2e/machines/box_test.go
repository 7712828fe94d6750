//go:build e2e

package machines

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
	"podagent/internal/testkit/vm"
)

const (
	nodePort = 30080
	claim    = "/var/lib/podagent/claims/default/data/"
)

// engine is a runtime as an administrator meets it.
type engine struct {
	// name is also that of its unit.
	name string
	// prepare runs before the package is installed, and setUp after.
	prepare, setUp string
	// running lists the IDs of the containers and sandboxes.
	running string
	// profile is its default one for AppArmor.
	profile string
}

var (
	docker = engine{
		name: "docker", prepare: "docker load --input busybox.tar", setUp: "true",
		running: "docker ps --quiet", profile: "docker-default",
	}
	containerd = engine{
		name: "containerd",
		// Docker leaves its FORWARD policy of DROP behind.
		prepare: "systemctl disable --now docker.socket docker.service; ctr -n k8s.io images import busybox.tar",
		setUp: `podagent setup-containerd
sed -i '/RUNTIME_ENDPOINT/s/^#//' /etc/podagent/podagent.env
systemctl restart podagent`,
		running: "ctr -n k8s.io tasks list | grep RUNNING", profile: "cri-containerd.apparmor.d",
	}
)

// scratch holds the packages.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "podagent-packages"); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// packaged returns a function that builds a .deb once, from the source that it is given.
func packaged(name, version string) func(source string) (string, error) {
	var once sync.Once
	var err error
	return func(source string) (string, error) {
		dist := filepath.Join(scratch, name+version)
		once.Do(func() {
			command := exec.Command("make", "-C", source, "dist", "PACKAGES="+name, "ARCHES="+vm.Arch(), "VERSION=v"+version, "DIST="+dist)
			// The make that runs the tests would pass its variables on.
			command.Env = append(os.Environ(), "MAKEFLAGS=", "MAKELEVEL=")
			if output, failure := command.CombinedOutput(); failure != nil {
				err = fmt.Errorf("%s: %w\n%s", command, failure, output)
			}
		})
		return fmt.Sprintf("%s/%s_%s_%s.deb", dist, name, version, vm.Arch()), err
	}
}

var (
	releasedAgent  = packaged("podagent", "1.0.0")
	todaysAgent    = packaged("podagent", "2.0.0")
	todaysRegistry = packaged("podregistry", "2.0.0")
)

// box is a machine with one engine in use.
type box struct {
	*vm.Machine
	engine engine
	api    http.Client
}

func newBox(t *testing.T, engine engine) *box {
	t.Parallel()
	b := &box{Machine: vm.New(t, nodePort), engine: engine}
	b.api = http.Client{Timeout: time.Minute, Transport: &http.Transport{DialContext: b.Dial, DisableKeepAlives: true}}
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := b.Try("journalctl --no-pager --no-hostname --lines=150 --unit='pod*'")
			t.Logf("the journal:\n%s", journal)
		}
	})
	b.Sh(engine.prepare)
	return b
}

// onBothEngines gives each test a machine with today's package and no pods.
func onBothEngines(t *testing.T, test func(*box)) {
	t.Parallel()
	for _, engine := range []engine{docker, containerd} {
		t.Run(engine.name, func(t *testing.T) {
			b := newBox(t, engine)
			b.install(todaysAgent(testkit.RepoRoot(t)))
			b.Sh(engine.setUp)
			test(b)
		})
	}
}

// step runs one part of a test, which ends with the first that fails.
func (b *box) step(name string, run func()) {
	parent := b.TB.(*testing.T)
	if !parent.Run(name, func(t *testing.T) {
		b.TB = t
		defer func() { b.TB = parent }()
		run()
	}) {
		parent.FailNow()
	}
}

func (b *box) upload(local, remote string) {
	b.Helper()
	file, err := os.Open(local)
	b.Must(err)
	defer file.Close()
	b.Put(remote, file)
}

func (b *box) install(deb string, err error) {
	b.Helper()
	b.Must(err)
	b.upload(deb, "package.deb")
	b.Sh("dpkg --install package.deb")
}

func (b *box) declare(file string) {
	b.Helper()
	b.upload(filepath.Join("testdata", file), "/etc/podagent/manifests/"+file)
}

func fetch(client *http.Client, url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}

// get returns nothing while the agent does not answer.
func (b *box) get(path string) string {
	body, err := fetch(&b.api, "http://127.0.0.1:10250"+path)
	if err != nil {
		return ""
	}
	return body
}

// awaitPod returns a pod with that name or label app, once it meets the condition.
func (b *box) awaitPod(name, what string, condition func(corev1.PodStatus) bool) (found corev1.PodStatus) {
	b.Helper()
	var pods corev1.PodList
	met := false
	defer func() {
		for _, pod := range pods.Items {
			if !met {
				b.Logf("%s is %s: %s: %s", pod.Name, pod.Status.Phase, pod.Status.Reason, pod.Status.Message)
			}
		}
	}()
	b.Await(name+" "+what, func() bool {
		pods = corev1.PodList{}
		_ = json.Unmarshal([]byte(b.get("/pods")), &pods)
		met = slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
			found = pod.Status
			return (pod.Name == name || pod.Labels["app"] == name) && condition(pod.Status)
		})
		return met
	})
	return found
}

func (b *box) awaitReady(name string) corev1.PodStatus {
	b.Helper()
	return b.awaitPod(name, "is ready", node.Ready)
}

// undisturbed checks that the same containers run after a change.
func (b *box) undisturbed(change func()) {
	b.Helper()
	b.keeps(b.engine.running+" | sort", change)
}

// keeps checks that a command lists the same after a change.
func (b *box) keeps(list string, change func()) {
	b.Helper()
	before := b.Sh(list)
	change()
	b.awaitApp()
	if after := b.Sh(list); after != before || strings.TrimSpace(before) == "" {
		b.Errorf("the containers were:\n%s\nand are:\n%s", before, after)
	}
}
