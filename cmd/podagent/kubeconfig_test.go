package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"podagent/internal/host/cmdline"
	"podagent/internal/httpapi/access"
)

func TestKubeconfig(t *testing.T) {
	root := t.TempDir()
	expect := func(code int, text string, flags ...string) {
		t.Helper()
		var out strings.Builder
		got := run(append([]string{"kubeconfig", "-root_dir", root}, flags...), nil, &out, &out)
		if got != code || !strings.Contains(out.String(), text) {
			t.Errorf("%v: exit %d, want %d with %q:\n%s", flags, got, code, text, &out)
		}
	}
	expect(cmdline.ExitFailed, "no agent has served its API from "+root)

	gate, err := access.Listen(access.Config{RootDir: root, Hostname: "box"})
	if err != nil {
		t.Fatal(err)
	}
	defer gate.Close()
	admin, adminFile, _ := access.ReadToken(root, access.Admin)
	read, _, _ := access.ReadToken(root, access.Read)
	expect(0, "server: https://"+gate.Addr().String()+"\n")
	expect(0, "token: "+admin+"\n")
	expect(0, "token: "+read+"\n", "--read-only")
	expect(0, "tokenFile: "+filepath.Join(root, "tokens", "admin"), "-link")
	expect(0, "tls-server-name: box\n", "-server", "https://tunnel.example:8443")
	expect(cmdline.ExitMisused, "https://HOST:PORT", "-server", "box:10250")
	expect(cmdline.ExitMisused, "standard output", "file.yaml")

	if err := os.WriteFile(adminFile, []byte("short"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(cmdline.ExitFailed, "holds no usable token")
}
