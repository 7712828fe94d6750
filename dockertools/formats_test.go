package dockertools

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"podagent/agent/container"
	"podagent/internal/runtimes/labels"
)

// These names and labels are on running containers. Never edit them: add those of a new format.
func TestFormat1NamesAndLabels(t *testing.T) {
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
		Owner: owner, Role: roleContainer, Sandbox: "5a5a",
		Pod:  container.PodIdentity{UID: "0000-01", Namespace: "shop", Name: "web.v2", Source: "file"},
		Meta: container.Meta{Name: "app", Hash: "119c90d8059114bd", Attempt: 3, Crashes: 2, Restart: "r1", Image: "app:1", Grace: 30 * time.Second},
	}
	if got, ok := recognise(owner, frozen, "/k8s_app.119c90d8059114bd_web.v2.shop.file_0000-01_0123abcd"); !ok || got != want {
		t.Errorf("the container reads as %+v, %t", got, ok)
	}

	maps.Copy(frozen, map[string]string{
		"podagent.role": "sandbox", "podagent.sandbox": "", "io.kubernetes.container.name": "net", "podagent.host-ports": ":80/tcp,[::1]:53/udp",
	})
	want.Role, want.Sandbox, want.Meta.Name = roleSandbox, "", "net"
	if got, ok := recognise(owner, frozen, "/k8s_net.119c90d8059114bd_web.v2.shop.file_0000-01_0123abcd"); !ok || got != want {
		t.Errorf("the sandbox reads as %+v, %t", got, ok)
	}
	if got := fmt.Sprint(parseHostPorts(frozen[labelHostPorts])); got != "[{ 80 80 tcp} {::1 53 53 udp}]" {
		t.Errorf("the host ports read as %s", got)
	}
	maps.Copy(frozen, map[string]string{"podagent.network": "10.99.0.7", "podagent.published": "ports"})
	want.Meta.Network, want.Meta.Published = "10.99.0.7", "ports"
	if got, ok := recognise(owner, frozen, "/k8s_net.119c90d8059114bd_web.v2.shop.file_0000-01_0123abcd"); !ok || got != want {
		t.Errorf("the sandbox on the agent's network reads as %+v, %t", got, ok)
	}
	if got := networkName(owner); got != "podagent-26a0977d1992" {
		t.Errorf("the network is %s", got)
	}
}
