package testkit

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyTheNamedEnginesAreTested(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "dockerd"), []byte("#!/bin/sh\necho Docker version 28.5.2+dfsg4, build 3ef3c07\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	wantRefusal := func(err error, part string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
	t.Setenv("PATH", os.Getenv("PATH"))
	t.Setenv(enginesVariable, "engines")
	wantRefusal(useEngines("dockerd"), "absolute path")
	t.Setenv(enginesVariable, dir)
	wantRefusal(useEngines("containerd"), "without containerd")

	if err := useEngines("dockerd"); err != nil {
		t.Fatal(err)
	}
	if err := checkRelease("dockerd", "28.5.2+dfsg4"); err != nil {
		t.Error(err)
	}
	for _, other := range []string{"20.10.24+dfsg1", "28.5.20", ""} {
		wantRefusal(checkRelease("dockerd", other), "not the 28.5.2")
	}
}
