package manifests

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

// checkInvariants holds for any input: the result is repeatable, has pods or
// errors but not both, and its pods parse back to themselves.
func checkInvariants(t *testing.T, data []byte) {
	t.Helper()
	options := Options{FileName: "a.yaml", AllowPrivileged: true}
	result := Parse(data, options)
	if diff := cmp.Diff(result, Parse(data, options)); diff != "" {
		t.Fatalf("two runs differ:\n%s", diff)
	}
	for _, problem := range result.Errors {
		if len(result.Objects) > 0 || problem.Message == "cannot decode this object" {
			t.Fatalf("%d pods and the error %s", len(result.Objects), problem)
		}
	}
	encoded, err := json.Marshal(append([]*corev1.Pod{}, result.Pods()...))
	if err != nil {
		t.Fatal(err)
	}
	again := Parse(encoded, options)
	if diff := cmp.Diff(result.Pods(), again.Pods()); diff != "" {
		t.Fatalf("the output parses to other pods (errors: %v):\n%s", again.Errors, diff)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(fixture(f, "early.yaml"))
	f.Add(fixture(f, "v1.yaml"))
	f.Add([]byte(`{"kind":"List","items":[{"id":"a","desiredState":{"manifest":{"containers":[{"image":"a\/b","cpu":1e2}]}}}]}`))
	f.Add([]byte("a: &a [b, {c: d}]\n---\n- <<: {containers: [{image: a}]}\n...\n"))
	f.Add([]byte(inSpec("affinity: {nodeAffinity: {}}\ntolerations: [{key: a, tolerationSeconds: 1}]\noverhead: {cpu: 1}")))
	f.Fuzz(checkInvariants)
}

// A file that is cut anywhere must not pass for one that declares no pods.
func TestTruncatedFiles(t *testing.T) {
	data := []byte("apiVersion: v1\nkind: List\nitems:\n- " + strings.TrimSpace(indent(inContainer("args: [a, 'b']"), "  ")))
	for end := range data {
		if result := Parse(data[:end], fromFile); len(result.Errors) == 0 && len(result.Objects) == 0 {
			t.Errorf("no pods and no error for %q", data[:end])
		}
	}
}

// TestRealManifests reads the project's own fixtures, and the collection of
// published manifests where a checkout has it next door.
func TestRealManifests(t *testing.T) {
	refused := map[string]string{
		"cadvisor-july.manifest":             `E:23: volumes: must be a list, not a map; put a space after the "-" on line 24`,
		"api-controller.json":                "E:4: kind: ReplicationController is not supported yet; declare its pod as a Pod",
		"guestbook-frontend-controller.json": "E:3: kind: ReplicationController is not supported yet; declare its pod as a Pod",
		"api-service.json":                   "W:2: kind: Service is not supported, skipped",
	}
	own, _ := filepath.Glob("testdata/*.yaml")
	published, _ := filepath.Glob("../../shared/corpus/*/*")
	for _, path := range append(own, published...) {
		if filepath.Ext(path) == ".tsv" {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			checkInvariants(t, data)
			got := strings.Join(describe(Parse(data, Options{FileName: path, AllowPrivileged: true})), "\n")
			if filepath.Base(filepath.Dir(path)) == "v1" {
				if strings.Contains(got, "unknown") || strings.Contains(got, "cannot parse") {
					t.Errorf("a published v1 file is not understood:\n%s", got)
				}
			} else if want := refused[filepath.Base(path)]; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
