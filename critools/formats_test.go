package critools

import (
	"fmt"
	"maps"
	"path/filepath"
	"testing"
	"time"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"podagent/agent/container"
	"podagent/internal/runtimes/labels"
)

// These labels and annotations are on running containers. Never edit them: add those of a new format.
func TestFormat1LabelsAndAnnotations(t *testing.T) {
	const owner = "/var/lib/podagent"
	frozen := map[string]string{
		"podagent.format": "1", "podagent.owner": "/var/lib/podagent", "podagent.role": "container", "podagent.source": "file",
		"podagent.sandbox": "5a5a", "podagent.hash": "119c90d8059114bd", "podagent.attempt": "3", "podagent.crashes": "2",
		"podagent.restart": "r1", "podagent.image": "app:1", "podagent.grace": "30",
		"io.kubernetes.pod.name": "web.v2", "io.kubernetes.pod.namespace": "shop", "io.kubernetes.pod.uid": "0000-01",
		"io.kubernetes.container.name": "app",
	}
	if labels.FormatVersion != frozen["podagent.format"] {
		t.Errorf("format %s has no fixture", labels.FormatVersion)
	}
	want := labels.Identity{
		Owner: owner, Role: labels.RoleContainer, Sandbox: "5a5a",
		Pod:  container.PodIdentity{UID: "0000-01", Namespace: "shop", Name: "web.v2", Source: "file"},
		Meta: container.Meta{Name: "app", Hash: "119c90d8059114bd", Attempt: 3, Crashes: 2, Restart: "r1", Image: "app:1", Grace: 30 * time.Second},
	}
	r := &Runtime{options: Options{Owner: owner}}
	found := &runtimeapi.ContainerStatus{Labels: frozen, Annotations: map[string]string{"podagent.request": "t0", "podagent.image-id": "sha256:1a"}}
	who, ok := r.identify(found)
	if image := statusOf(found, who, 0).ImageID; !ok || who != want || image != "sha256:1a" {
		t.Errorf("the container reads as %+v, %t, of the image %q", who, ok, image)
	}
	if got := filepath.Join(logDir(owner, who.Pod.UID), logName(who.Meta, found.Annotations[annotationRequest])); got != owner+"/logs/0000-01/app.3.t0.log" {
		t.Errorf("its log is %s", got)
	}

	maps.Copy(frozen, map[string]string{"podagent.role": "sandbox", "podagent.network": "10.99.0.7", "podagent.published": "few"})
	for published, notes := range map[string]map[string]string{"few": nil, "many": {"podagent.published": "many"}} {
		if got, _ := r.identify(&runtimeapi.PodSandbox{Labels: frozen, Annotations: notes}); got.Meta.Network != "10.99.0.7" || got.Meta.Published != published {
			t.Errorf("the sandbox on the agent's network reads as %+v", got)
		}
	}

	notes := map[string]string{
		"podagent.host-network": "true", "podagent.hostname": "web", "podagent.cgroup-parent": "/pods", "podagent.privileged": "true",
		"podagent.ports": `[{"hostIP":"127.0.0.1","hostPort":8080,"containerPort":80,"protocol":"TCP"}]`,
	}
	sandbox := &runtimeapi.PodSandbox{Annotations: notes}
	ports, err := r.portsOf(t.Context(), sandbox)
	if got := fmt.Sprint(ports, err, onHostNetwork(sandbox)); got != "[{127.0.0.1 8080 80 TCP}] <nil> true" {
		t.Errorf("the sandbox's network reads as %s", got)
	}
	recalled := sandboxConfigFor(who, &runtimeapi.PodSandboxStatus{Annotations: notes}, container.Config{})
	if recalled.Hostname != "web" || recalled.Linux.CgroupParent != "/pods" || !recalled.Linux.SecurityContext.Privileged {
		t.Errorf("the sandbox reads as %v", recalled)
	}
}
