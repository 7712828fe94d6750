package main

import (
	"context"
	"os"
	"strings"
	"testing"

	"podagent/internal/host/cmdline"
)

func TestCommandLine(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"good.yaml": "rules: []", "bad.yaml": "rules:\n- {method: Version, \"\\e\": 1}"} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for args, want := range map[string]struct {
		code   int
		output string
	}{
		"-help":                                  {0, "-upstream socket"},
		"-methods":                               {0, "\nRunPodSandbox\n"},
		"-listen a":                              {cmdline.ExitMisused, "both -listen and -upstream are needed"},
		"-lisen a":                               {cmdline.ExitMisused, "not defined: -lisen"},
		"-listen a -upstream b good.yaml":        {cmdline.ExitMisused, `unexpected argument "good.yaml"`},
		"-listen a -upstream b -rules none.yaml": {cmdline.ExitFailed, "cannot read the rules: open none.yaml"},
		"-listen a -upstream b -rules bad.yaml":  {cmdline.ExitFailed, `criproxy: bad.yaml:2: rules[0].\x1b: unknown field`},
		"-listen a -upstream b -rules good.yaml": {0, "forwarding a to b"},
	} {
		var output strings.Builder
		if code := run(stopped, strings.Fields(args), &output, &output); code != want.code || !strings.Contains(output.String(), want.output) {
			t.Errorf("%s: exit %d with %q, want %+v", args, code, output.String(), want)
		}
		if _, err := os.Lstat("a"); err == nil {
			t.Fatalf("%s left its socket", args)
		}
	}
}
