package manifests

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"podagent/internal/testkit"
)

// TestRealManifests reads the project's own files, and the corpus.
func TestRealManifests(t *testing.T) {
	// Each error of a file must hold its text, and no other file may have one.
	refused := map[string]string{
		"cadvisor-july.manifest":             `E:23: volumes: must be a list, not a map; put a space after the "-" on line 24`,
		"api-controller.json":                "hostPort: 2 pods cannot share a port of this one machine",
		"guestbook-frontend-controller.json": "hostPort: 3 pods cannot share a port of this one machine",
		"podman-quadlet-chatbot.yaml":        `_IMAGE" is not an image reference`,
		"podman-traefik-golang.yaml":         `must be an absolute path, not "$XDG_RUNTIME_DIR/podman/podman.sock"; variables and "~" are not expanded here`,
	}
	own, _ := filepath.Glob("testdata/*.yaml")
	for _, path := range append(own, testkit.Corpus(t, "*/*")...) {
		if filepath.Ext(path) == ".tsv" {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			checkInvariants(t, data)
			result := Parse(data, Options{FileName: path, AllowPrivileged: slices.Contains(own, path)})
			reason, isRefused := refused[filepath.Base(path)]
			if isRefused && len(result.Errors) == 0 {
				t.Errorf("accepted, want %q", reason)
			}
			if result.Skipped > 0 {
				t.Errorf("%d objects are skipped", result.Skipped)
			}
			for i, problem := range describe(result) {
				if isError := i < len(result.Errors); isError && (!isRefused || !strings.Contains(problem, reason)) || strings.Contains(problem, "unknown") {
					t.Errorf("unexpected %s", problem)
				}
			}
		})
	}
}

func TestExamplesHaveNoProblems(t *testing.T) {
	paths, _ := filepath.Glob("examples/*.yaml")
	forRegistry, _ := filepath.Glob("examples/two-tier/*")
	if len(paths) == 0 || len(forRegistry) == 0 {
		t.Fatal("found no examples")
	}
	for _, path := range append(paths, forRegistry...) {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		parseCleanly(t, string(data), Options{FileName: path, Cluster: slices.Contains(forRegistry, path)})
	}
}
