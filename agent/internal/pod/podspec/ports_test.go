package podspec

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const published = "{containerPort: 80, hostPort: 8080}"

// withPorts is the sample with other ports, and with further pairs of old and new text.
func withPorts(t *testing.T, ports string, edits ...string) *Version {
	t.Helper()
	return NewVersion(parse(t, strings.NewReplacer(append(edits, published, ports)...).Replace(sample)), nil, "")
}

func replaced(before, after *Version) string {
	return fmt.Sprintf("container %t, sandbox %t", !before.SameContainers(after), before.SandboxHash() != after.SandboxHash())
}

const (
	nothing      = "container false, sandbox false"
	theContainer = "container true, sandbox false"
	everything   = "container true, sandbox true"
)

func TestWhatAnEditOfPortsReplaces(t *testing.T) {
	const named = "{name: web, containerPort: 80, hostPort: 8080}"
	probed := []string{"port: 80}", "port: web}"}
	hooked := []string{"livenessProbe: {httpGet: {port: 80}}", "lifecycle: {preStop: {httpGet: {port: web}}}"}
	for _, test := range []struct {
		was, is string
		both    []string
		want    string
	}{
		{published, "{containerPort: 80, hostPort: 9090}", nil, nothing},
		{published, "{containerPort: 80, hostPort: 8080, hostIP: 127.0.0.1}", nil, nothing},
		{published, "{containerPort: 81, hostPort: 8080, protocol: UDP}", nil, nothing},
		{published, "{containerPort: 80}", nil, nothing},
		{published, "", nil, nothing},
		{published, published + ", {containerPort: 81, hostPort: 8081}", nil, nothing},
		{published, "{containerPort: 80, hostPort: 9090}, {containerPort: 81}", nil, theContainer},
		{named, "{name: web, containerPort: 81, hostPort: 8080}", nil, nothing},
		{named, "{name: web, containerPort: 80, hostPort: 9090}", probed, nothing},
		{named, "{name: web, containerPort: 81, hostPort: 8080}", probed, theContainer},
		{named, "{name: web, containerPort: 81, hostPort: 8080}", hooked, theContainer},
		{"{containerPort: 80}", "{containerPort: 81}", []string{"restartPolicy: Always", "hostNetwork: true"}, everything},
	} {
		for _, edit := range [][2]string{{test.was, test.is}, {test.is, test.was}} {
			before := withPorts(t, edit[0], test.both...)
			after := withPorts(t, edit[1], test.both...).After(before, true)
			if got := replaced(before, after); got != test.want || (len(Explain(before, after, "")) == 0) != (test.want == nothing) {
				t.Errorf("%q: replaces %s, and tells of %v; want %s", edit, got, Explain(before, after, ""), test.want)
			}
			if got := replaced(before, withPorts(t, edit[1], test.both...).After(before, false)); got != everything {
				t.Errorf("%q on the engine's network: replaces %s", edit, got)
			}
		}
	}
}

func TestHashedPortsLast(t *testing.T) {
	const moved = "{containerPort: 80, hostPort: 9090}"
	for _, began := range []string{published, ""} {
		first := withPorts(t, began)
		edited := withPorts(t, moved).After(first, true)
		if edited.Digest() != withPorts(t, moved).Digest() {
			t.Error("the digest is not that of what is declared")
		}
		var stored *HashedPorts
		encoded, _ := json.Marshal(edited.HashedPorts)
		if err := json.Unmarshal(encoded, &stored); err != nil {
			t.Fatal(err)
		}
		back, upgraded := withPorts(t, began).After(edited, true), withPorts(t, moved, "app:1", "app:2").After(edited, true)
		for name, test := range map[string]struct {
			next *Version
			want string
		}{
			"loaded":                        {withPorts(t, moved).WithPorts(stored), nothing},
			"declared again, with no rules": {withPorts(t, moved).After(edited, false), nothing},
			"moved again":                   {withPorts(t, "{containerPort: 80, hostPort: 7070}").After(edited, true), nothing},
			"moved back":                    {back, nothing},
			"moved back, with no rules":     {withPorts(t, began).After(edited, false), everything},
			"a new image":                   {upgraded, theContainer},
			"the old image again":           {withPorts(t, moved).After(upgraded, true), nothing},
			"confined":                      {withPorts(t, moved, "{tier: front}", "{}, annotations: {container.apparmor.security.beta.kubernetes.io/c: unconfined}").After(edited, true), theContainer},
		} {
			if got := replaced(first, test.next); got != test.want {
				t.Errorf("%q, %s: replaces %s; want %s", began, name, got, test.want)
			}
		}
		if back.HashedPorts != nil {
			t.Errorf("%+v is kept, though it is what is declared", back.HashedPorts)
		}
	}
}
