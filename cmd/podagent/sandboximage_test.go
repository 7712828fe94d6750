package main

import (
	"archive/tar"
	"bytes"
	"io"
	"strings"
	"testing"

	"podagent/internal/host/cmdline"
)

func TestSandboxImageHasTheNameItPrints(t *testing.T) {
	output := func(want int, args ...string) string {
		t.Helper()
		var stdout, stderr bytes.Buffer
		if code := run(append([]string{"sandbox-image"}, args...), nil, &stdout, &stderr); code != want {
			t.Fatalf("%v: exit %d: %s", args, code, &stderr)
		}
		return stdout.String() + stderr.String()
	}
	name := strings.TrimSpace(output(0, "-name", "-arch=arm64"))
	for archive := tar.NewReader(strings.NewReader(output(0, "-arch=arm64"))); ; {
		header, err := archive.Next()
		if err != nil {
			t.Fatalf("no index names %s: %v", name, err)
		}
		if content, _ := io.ReadAll(archive); header.Name == "index.json" && strings.Contains(string(content), `"`+name+`"`) {
			break
		}
	}
	for argument, want := range map[string]string{"-arch=mips": "only amd64 and arm64", "out.tar": "redirect"} {
		if got := output(cmdline.ExitMisused, argument); !strings.Contains(got, want) {
			t.Errorf("%s: got %q", argument, got)
		}
	}
}
