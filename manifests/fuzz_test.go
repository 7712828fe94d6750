package manifests

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"podagent/internal/common/brokenmanifest"
)

// checkInvariants holds for any input: the result is repeatable, has objects or
// errors but not both, and its objects parse back to themselves.
func checkInvariants(t *testing.T, data []byte) {
	t.Helper()
	options := Options{FileName: "a.yaml", AllowPrivileged: true}
	result := Parse(data, options)
	if diff := cmp.Diff(result, Parse(data, options), cmp.AllowUnexported(Result{}, brokenmanifest.Clues{})); diff != "" {
		t.Fatalf("two runs differ:\n%s", diff)
	}
	for _, problem := range result.Errors {
		if len(result.Objects) > 0 || problem.Message == "cannot decode this object" {
			t.Fatalf("%d objects and the error %s", len(result.Objects), problem)
		}
	}
	values := []metav1.Object{}
	for _, object := range result.Objects {
		values = append(values, object.Value())
	}
	encoded, err := json.Marshal(values)
	if err != nil {
		t.Fatal(err)
	}
	again := Parse(encoded, options)
	if diff := cmp.Diff(result.Objects, again.Objects, ignoreLines); diff != "" {
		t.Fatalf("the output parses to other objects (errors: %v):\n%s", again.Errors, diff)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(fixture(f, "early.yaml"))
	f.Add(fixture(f, "v1.yaml"))
	f.Add(fixture(f, "app.yaml"))
	f.Add(fixture(f, "app.export.yaml"))
	f.Add(fixture(f, "workloads.yaml"))
	f.Add([]byte(`{"kind":"List","items":[{"id":"a","desiredState":{"manifest":{"containers":[{"image":"a\/b","cpu":1e2}]}}}]}`))
	f.Add([]byte("a: &a [b, {c: d}]\n---\n- <<: {containers: [{image: a}]}\n...\n"))
	f.Add([]byte(inSpec("affinity: {nodeAffinity: {}}\ntolerations: [{key: a, tolerationSeconds: 1}]\noverhead: {cpu: 1}")))
	f.Fuzz(checkInvariants)
}

// FuzzValues keeps the syntax whole, so that its runs reach conversion and validation.
func FuzzValues(f *testing.F) {
	var documents []string
	for _, name := range []string{"early.yaml", "v1.yaml", "app.yaml", "workloads.yaml"} {
		documents = append(documents, strings.Split(string(fixture(f, name)), "---\n")...)
	}
	type place struct{ before, after string }
	var places []place
	for _, document := range documents {
		for _, at := range regexp.MustCompile(`: ([\w./-]+|"[^"\n]*")`).FindAllStringSubmatchIndex(document, -1) {
			places = append(places, place{document[:at[2]], document[at[3]:]})
		}
	}
	for i, value := range []string{"0", "-1", "null", `""`, "{}", "[]", "[null]", "true", "1e3", "2147483648", "0.0001", "50%", "A_b", "../a", "$(A)"} {
		f.Add(uint16(i*37), value)
	}
	f.Fuzz(func(t *testing.T, which uint16, value string) {
		at := places[int(which)%len(places)]
		checkInvariants(t, []byte(at.before+value+at.after))
	})
}

// Each missing line leaves some field unset that validation may lean on.
func TestFilesThatLostALine(t *testing.T) {
	documents := append(strings.Split(string(fixture(t, "workloads.yaml")), "---\n"), string(fixture(t, "app.yaml")))
	for _, document := range documents {
		lines := slices.Collect(strings.Lines(document))
		for i := range lines {
			checkInvariants(t, []byte(strings.Join(slices.Concat(lines[:i], lines[i+1:]), "")))
		}
	}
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
