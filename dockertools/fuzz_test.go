package dockertools

import (
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/internal/runtimes/labels"
)

func FuzzIdentityRoundTrip(f *testing.F) {
	f.Add("web.v2", "c", "0a1b", uint16(3), true, "other")
	f.Add("a_b/é", "", "", uint16(0), false, "/k8s_")
	f.Fuzz(func(t *testing.T, pod, name, uid string, count uint16, sandbox bool, other string) {
		want := labels.Identity{
			Owner: "/state", Role: roleContainer, Sandbox: container.ID(other),
			Pod:  container.PodIdentity{UID: types.UID(uid), Namespace: "default", Name: pod, Source: "file"},
			Meta: container.Meta{Name: name, Hash: "12ab", Attempt: int(count), Crashes: int(count / 2), Restart: other, Image: pod, Grace: time.Duration(count) * time.Second},
		}
		if sandbox {
			want.Role = roleSandbox
		}
		made := newName(want)
		if !dockerName.MatchString(made) {
			t.Errorf("Docker would refuse the name %q", made)
		}
		if got, ok := recognise("/state", labelsOf(want), "/"+made); !ok || got != want {
			t.Errorf("got %+v, %t; want %+v", got, ok, want)
		}
		if _, ok := recognise("/state"+other+"2", labelsOf(want), made); ok {
			t.Error("another agent owns it too")
		}
		if _, ok := recognise("/state", labelsOf(want), made+other); ok != (other == "") {
			t.Errorf("owned under the name %q: %t", made+other, ok)
		}
	})
}

var dockerName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]+$`)

func FuzzHostPortsRoundTrip(f *testing.F) {
	f.Add([]byte{127, 0, 0, 1}, uint16(53), ":80/tcp,[::1]:99999/udp")
	f.Add(make([]byte, 16), uint16(65535), "")
	f.Fuzz(func(t *testing.T, address []byte, port uint16, label string) {
		mapping := container.PortMapping{ContainerPort: int32(port), Protocol: corev1.ProtocolUDP}
		if ip, ok := netip.AddrFromSlice(address); ok {
			mapping.HostIP = ip.String()
		}
		// What stands before an entry cannot hide or change it.
		ports := parseHostPorts(label + "," + formatHostPorts([]container.PortMapping{mapping}))
		if len(ports) != len(parseHostPorts(label))+1 {
			t.Fatalf("got %+v", ports)
		}
		if got := ports[len(ports)-1]; got.IP != mapping.HostIP || got.PublicPort != port || got.Type != "udp" {
			t.Fatalf("got %+v for %+v", got, mapping)
		}
	})
}

func FuzzPullFailureIsNeverMissed(f *testing.F) {
	f.Add(`{"id":"a","status":"Downloading","progressDetail":{"current":5,"total":3}}` + "\r\n")
	f.Add(`{"status":"cut`)
	f.Fuzz(func(t *testing.T, before string) {
		layers := pullLayers{}
		err := readMessages(strings.NewReader(before+`{"errorDetail":{"message":"denied"}}`), func(message streamMessage) {
			if layers.advance(message); layers.advance(message) {
				t.Errorf("%+v is news twice", message)
			}
			if layer := layers[message.ID].downloaded; layer.Done > layer.Total {
				t.Errorf("a layer is at %+v", layer)
			}
		})
		if err == nil {
			t.Fatal("the pull passes for a success")
		}
	})
}
