package manifests

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

var fromFile = Options{FileName: "web.yaml"}

// v1Pod puts fields into the spec, from line 5, and more into its container,
// on the lines after them.
func v1Pod(spec, container string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n" + indent(spec, "  ") +
		"  containers:\n  - name: app\n    image: app\n" + indent(container, "    ")
}

// inContainer puts fields on line 8 of a v1 Pod.
func inContainer(fields string) string { return v1Pod("", fields) }

// inSpec puts fields on line 5 of a v1 Pod.
func inSpec(fields string) string { return v1Pod(fields, "") }

// inEarlyContainer puts fields on line 4 of a ContainerManifest.
func inEarlyContainer(fields string) string {
	return "version: v1beta1\ncontainers:\n- image: app\n" + indent(fields, "  ")
}

func indent(text, prefix string) string {
	if text == "" {
		return ""
	}
	return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix) + "\n"
}

func fixture(tb testing.TB, name string) []byte {
	tb.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func parseCleanly(t *testing.T, input string, options Options) []*corev1.Pod {
	t.Helper()
	result := Parse([]byte(input), options)
	if found := describe(result); len(found) > 0 {
		t.Fatalf("unexpected problems:\n%s", strings.Join(found, "\n"))
	}
	return result.Pods()
}

// describe gives "E:line: field: message" for errors, then "W:..." for warnings.
func describe(result Result) []string {
	var lines []string
	for _, problem := range result.Errors {
		problem.Origin = "E"
		lines = append(lines, problem.String())
	}
	for _, problem := range result.Warnings {
		problem.Origin = "W"
		lines = append(lines, problem.String())
	}
	return lines
}

type problemCase struct {
	name, input string
	want        []string
}

func expect(name, input string, want ...string) problemCase {
	return problemCase{name, input, want}
}

func checkProblems(t *testing.T, options Options, cases ...problemCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			result := Parse([]byte(c.input), options)
			if diff := cmp.Diff(c.want, describe(result)); diff != "" {
				t.Errorf("problems (-want +got):\n%s\ngot:\n%s", diff, strings.Join(describe(result), "\n"))
			}
			if len(result.Errors) > 0 && len(result.Objects) > 0 {
				t.Errorf("got %d objects beside errors", len(result.Objects))
			}
		})
	}
}
