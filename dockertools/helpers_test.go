package dockertools_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"podagent/agent/container"
)

var webPod = container.PodIdentity{UID: "uid-1", Namespace: "default", Name: "web", Source: "file"}

var webSandbox = container.SandboxConfig{Pod: webPod, Meta: container.Meta{Name: "net", Hash: "ab12"}, Hostname: "web"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// wantError checks that err is one line with these words, and of class if not nil.
func wantError(t *testing.T, err, class error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want %v with %q", class, words)
	}
	if class != nil && !errors.Is(err, class) {
		t.Errorf("%q does not match %q", err, class)
	}
	if !errors.Is(class, container.ErrUnavailable) && !errors.Is(class, container.ErrPermission) && errors.Is(err, container.ErrUnavailable) {
		t.Errorf("%q blames the engine", err)
	}
	if strings.Contains(err.Error(), "\n") {
		t.Errorf("%q is not one line", err)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
}

// useDockerConfig gives the test a config.json of its own.
func useDockerConfig(t *testing.T, content string) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	must(t, os.WriteFile(filepath.Join(dir, "config.json"), []byte(content), 0o600))
}

// installHelper puts a shell script on PATH as a credential helper.
func installHelper(t *testing.T, name, script string) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	must(t, os.WriteFile(filepath.Join(dir, "docker-credential-"+name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
}
