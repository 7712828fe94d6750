package workloads

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"podagent/agent/internal/pod/podspec"
	"podagent/internal/testkit/fixture"
	"podagent/manifests"
)

// The values in hashes.txt are in the labels and names of running pods. If one
// changes, an upgrade restarts those: undo the change, and leave the file alone.
func TestGoldenHashes(t *testing.T) {
	declared, err := os.ReadFile("testdata/hashed.yaml")
	want, wantErr := os.ReadFile("testdata/hashes.txt")
	result := manifests.Parse(declared, manifests.Options{AllowPrivileged: true})
	if err != nil || wantErr != nil || len(result.Errors) > 0 {
		t.Fatal(err, wantErr, result.Errors)
	}
	data := map[manifests.Key]*podspec.Data{}
	var got strings.Builder
	for _, object := range result.Objects {
		key, pod := object.Key(), object.Pod
		if object.ConfigMap != nil || object.Secret != nil {
			data[key] = podspec.NewData(object)
			fmt.Fprintln(&got, key.Kind, key.Name, data[key].Digest)
			continue
		}
		if pod == nil {
			pod = newPod(key, object.Template(), "", nil)
		}
		config := podspec.NewSnapshot(pod, func(key manifests.Key) *podspec.Data { return data[key] }, nil)
		version := podspec.NewVersion(pod, config, "")
		fmt.Fprintf(&got, "%s %s revision=%s sandbox=%s", key.Kind, key.Name, newRevision(object, config).ID, version.SandboxHash())
		for _, member := range version.Members {
			fmt.Fprintf(&got, " %s=%s", member.Name, version.Hash(member.Name))
		}
		got.WriteString("\n")
	}
	if got.String() != string(want) {
		t.Errorf("got:\n%s\nwant:\n%s", &got, want)
	}
}

// A new member is added to the fixture. One that is released is never changed or taken out.
func TestEveryStoredMemberIsKept(t *testing.T) { fixture.Check[State](t, "testdata/state1.json") }
