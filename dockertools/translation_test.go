package dockertools

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/network"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/internal/runtimes/labels"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const testOwner = "/var/lib/podagent"

var testPod = container.PodIdentity{UID: "uid-1", Namespace: "default", Name: "web.v2", Source: "file"}

// withoutZeros leaves what a request sets, out of the many fields that it sends.
func withoutZeros(object map[string]any) map[string]any {
	for key, value := range object {
		if key == "Init" || key == "Labels" {
			continue
		}
		if inner, ok := value.(map[string]any); ok {
			withoutZeros(inner)
		} else if value == nil || reflect.ValueOf(value).IsZero() || key == "ConsoleSize" {
			delete(object, key)
		}
	}
	return object
}

func TestCreateRequests(t *testing.T) {
	onHost := container.Namespaces{HostNetwork: true, HostIPC: true, HostPID: true}
	withDevices := containerRequest(testOwner, "sandbox-id", container.Config{
		Pod: testPod, Meta: container.Meta{Name: "app", Hash: "cd34"}, ImageID: "sha256:1234", Namespaces: onHost,
		Security:  container.Security{Privileged: true, User: "daemon"},
		Resources: container.Resources{MemoryLimit: 32 << 20, MemoryRequest: 64 << 20},
		Mounts: []container.Mount{
			{HostPath: "/none", ContainerPath: "/none", Propagation: corev1.MountPropagationNone},
			{HostPath: "/in", ContainerPath: "/in", Propagation: corev1.MountPropagationHostToContainer},
			{HostPath: "/both", ContainerPath: "/both", Propagation: corev1.MountPropagationBidirectional},
		},
	})
	if err := withDevices.addDevices([]container.Device{
		{HostPath: "/dev/null", ContainerPath: "/dev/sink"}, {HostPath: "/dev/zero", ContainerPath: "/dev/source", ReadOnly: true},
	}); err != nil {
		t.Fatal(err)
	}
	for name, b := range map[string]createRequest{
		"sandbox": sandboxRequest(testOwner, sandboxBase{image: "pause:1", networkID: "network-id"}, container.SandboxConfig{
			Pod: testPod, Meta: container.Meta{Name: "net", Hash: "ab12"}, Hostname: "web",
			Sysctls: []corev1.Sysctl{{Name: "kernel.shm_rmid_forced", Value: "1"}, {Name: "net/ipv4/conf/eth0.100/rp_filter", Value: "2"}},
			Ports: []container.PortMapping{
				{HostPort: 8080, ContainerPort: 80},
				{HostIP: "127.0.0.1", HostPort: 8081, ContainerPort: 80, Protocol: "TCP"},
				{HostPort: 53, ContainerPort: 53, Protocol: "UDP"},
				{ContainerPort: 443, Protocol: "TCP"},
			},
		}),
		"sandbox-addressed": sandboxRequest(testOwner, sandboxBase{image: "pause:1"}, container.SandboxConfig{
			Pod: testPod, Meta: container.Meta{Name: "net", Hash: "ab12", Network: "10.99.0.7", Published: "ports"}, Hostname: "web",
		}),
		"sandbox-host": sandboxRequest(testOwner, sandboxBase{image: "pause:1", networkID: "network-id"}, container.SandboxConfig{
			Pod: testPod, Meta: container.Meta{Name: "net", Hash: "ab12"}, Hostname: "web", Namespaces: onHost,
			Ports: []container.PortMapping{{HostPort: 80, ContainerPort: 80}, {HostIP: "::1", HostPort: 53, ContainerPort: 53, Protocol: "UDP"}},
		}),
		"container-host": withDevices,
		"container-plain": containerRequest(testOwner, "sandbox-id", container.Config{
			Pod: testPod, Meta: container.Meta{Name: "app", Hash: "cd34"}, ImageID: "sha256:1234", Command: []string{}, Args: []string{},
		}),
		"container-full": containerRequest(testOwner, "sandbox-id", container.Config{
			Pod: testPod, ImageID: "sha256:1234", Command: []string{"/demo"}, Args: []string{"serve"}, WorkingDir: "/srv",
			Stdin: true, StdinOnce: true, TTY: true, Namespaces: container.Namespaces{PodPID: true},
			Security: container.Security{
				User: "1000", Group: "2000", SupplementalGroups: []int64{3000, 4000}, ReadOnlyRoot: true, NoNewPrivileges: true, SeccompUnconfined: true,
				AddCapabilities: []string{"ALL", "NET_ADMIN", "KILL"}, DropCapabilities: []string{"ALL", "KILL"},
			},
			Meta:      container.Meta{Name: "app", Hash: "cd34", Attempt: 4, Crashes: 2, Restart: "r1", Image: "app:1", Grace: 1500 * time.Millisecond},
			Env:       []container.EnvVar{{Name: "A", Value: "b=c"}, {Name: "EMPTY"}},
			Mounts:    []container.Mount{{HostPath: "/a:b", ContainerPath: "/data", ReadOnly: true}, {HostPath: "/hosts", ContainerPath: "/etc/hosts"}},
			Resources: container.Resources{MemoryLimit: 64 << 20, MemoryRequest: 1, CPUShares: 1, CPULimit: 1},
		}),
	} {
		sent, _ := json.Marshal(dockercontainer.CreateRequest{Config: b.config, HostConfig: b.host})
		var body map[string]any
		if err := json.Unmarshal(sent, &body); err != nil {
			t.Fatal(err)
		}
		got, _ := json.MarshalIndent(withoutZeros(body), "", "  ")
		got = append(got, '\n')
		path := filepath.Join("testdata", "create-"+name+".json")
		if *update {
			if err := os.WriteFile(path, got, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want, err := os.ReadFile(path)
		if diff := cmp.Diff(string(want), string(got)); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", path, err, diff)
		}
	}
}

func TestNames(t *testing.T) {
	who := labels.Identity{Owner: testOwner, Role: roleContainer, Pod: testPod, Meta: container.Meta{Name: "app", Hash: "cd34"}}
	name := newName(who)
	if !regexp.MustCompile(`^k8s_app\.cd34_web\.v2\.default\.file_uid-1_[0-9a-f]{8}$`).MatchString(name) || name == newName(who) {
		t.Errorf("name %q", name)
	}
	if got, ours := recognise(testOwner, labelsOf(who), "/linker/alias", "/"+name); !ours || got != who {
		t.Errorf("recognised as %+v, %v", got, ours)
	}
	for _, other := range []string{"", "brave_turing", name + "0", name[:len(name)-1] + "g", strings.Replace(name, "uid-1", "uid-2", 1), "/x/" + name} {
		if _, ours := recognise(testOwner, labelsOf(who), other); ours {
			t.Errorf("the labels alone made %q ours", other)
		}
	}
	for _, key := range []string{labels.Owner, labels.RoleKey, labels.PodUID} {
		marks := maps.Clone(labelsOf(who))
		marks[key] = "other"
		if _, ours := recognise(testOwner, marks, name); ours {
			t.Errorf("ours with another %s", key)
		}
	}

	who.Pod.UID = "a/b é"
	name = newName(who)
	if got, ours := recognise(testOwner, labelsOf(who), name); !ours || got != who || !strings.Contains(name, "_a-b--_") {
		t.Errorf("an odd UID: %q recognised as %+v, %v", name, got, ours)
	}
}

func TestExitReasons(t *testing.T) {
	const started, never = "2026-01-02T03:04:06Z", "0001-01-01T00:00:00Z"
	for _, test := range []struct {
		state dockercontainer.State
		want  string
	}{
		{dockercontainer.State{Status: "created", StartedAt: never}, "created 0 "},
		{dockercontainer.State{Status: "created", StartedAt: never, ExitCode: 126, Error: "denied"}, "exited 126 StartError"},
		{dockercontainer.State{Status: "removing", StartedAt: never}, "created 0 "},
		{dockercontainer.State{Status: "paused", StartedAt: started}, "running 0 "},
		{dockercontainer.State{Status: "running", StartedAt: started, OOMKilled: true}, "running 0 "},
		{dockercontainer.State{Status: "exited", StartedAt: started, OOMKilled: true}, "exited 0 Completed"},
		{dockercontainer.State{Status: "exited", StartedAt: started, OOMKilled: true, ExitCode: 137}, "exited 137 OOMKilled"},
		{dockercontainer.State{Status: "exited", StartedAt: started, ExitCode: 137}, "exited 137 Error"},
		{dockercontainer.State{Status: "dead", StartedAt: started, ExitCode: 255, Error: "busy"}, "exited 255 Error"},
	} {
		var found inspection
		found.ContainerJSONBase = &dockercontainer.ContainerJSONBase{State: &test.state, HostConfig: &dockercontainer.HostConfig{}}
		status := found.status()
		if got := string(status.State) + " " + strconv.Itoa(int(status.ExitCode)) + " " + status.Reason; got != test.want {
			t.Errorf("%+v: got %q, want %q", test.state, got, test.want)
		}
	}
}

func TestHindrances(t *testing.T) {
	type networks = map[string]*network.EndpointSettings
	for name, test := range map[string]struct {
		got, want container.Hindrance
	}{
		"connected":           {hindranceOf(labels.Identity{Role: roleSandbox}, "running", "id", networks{"pods": {}}), container.Unhindered},
		"disconnected":        {hindranceOf(labels.Identity{Role: roleSandbox}, "running", "id", networks{}), container.Disconnected},
		"the agent's network": {hindranceOf(labels.Identity{Role: roleSandbox, Meta: container.Meta{Network: "10.99.0.7"}}, "running", "none", networks{}), container.Unhindered},
		"and paused too":      {hindranceOf(labels.Identity{Role: roleSandbox}, "paused", "id", networks{}), container.Disconnected},
		"networks not told":   {hindranceOf(labels.Identity{Role: roleSandbox}, "running", "id", nil), container.Unhindered},
		"host network":        {hindranceOf(labels.Identity{Role: roleSandbox}, "running", "host", networks{}), container.Unhindered},
		"exited":              {hindranceOf(labels.Identity{Role: roleSandbox}, "exited", "id", networks{}), container.Unhindered},
		"member of a sandbox": {hindranceOf(labels.Identity{Role: roleContainer}, "running", "container:id", networks{}), container.Unhindered},
		"paused":              {hindranceOf(labels.Identity{Role: roleContainer}, "paused", "container:id", networks{}), container.Paused},
	} {
		if test.got != test.want {
			t.Errorf("%s: got %d, want %d", name, test.got, test.want)
		}
	}
}

func TestImageNames(t *testing.T) {
	id := "sha256:" + strings.Repeat("c", 64)
	for ref, want := range map[string]string{
		"db": "db:latest", "host.test:5000/a/b": "host.test:5000/a/b:latest", "app@" + id: "app@" + id, id: id,
		"": "", "../containers/x": "", "UPPER": "",
	} {
		if got, err := imageName(ref); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", ref, got, err, want)
		}
	}
}
