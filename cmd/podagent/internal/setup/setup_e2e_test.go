//go:build e2e

package setup

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"podagent/agent/container"
	"podagent/cmd/podagent/internal/cniplugin"
	"podagent/critools"
	"podagent/internal/runtimes/containerdconfig"
	"podagent/internal/testkit"
)

func TestMain(m *testing.M) {
	if cniplugin.IsCalled() {
		os.Exit(cniplugin.Main())
	}
	os.Exit(testkit.Isolated(m.Run))
}

const criSection = "version = 2\n[plugins.'io.containerd.grpc.v1.cri']\n"

var everything = wishes{sandboxImage: "localhost/own:1", pluginDir: "/plugins", systemdCgroup: true, restrictOOMScoreAdj: true}

func TestEveryKindOfFileGetsWhatPodsNeed(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "other.toml"), []byte("version = 2\noom_score = 1\n"), 0o600))
	for name, text := range map[string]string{
		"none":     "",
		"docker":   "# Copyright\n\ndisabled_plugins = [\"cri\"]\n\n#root = \"/var/lib/containerd\"\n",
		"debian":   "version = 2\n\n[plugins]\n  [plugins.\"io.containerd.grpc.v1.cri\"]\n    [plugins.\"io.containerd.grpc.v1.cri\".cni]\n      bin_dir = \"/usr/lib/cni\"\n",
		"defaults": string(must(exec.Command("containerd", "config", "default").Output())(t)),
		"crun":     criSection + "[plugins.'io.containerd.grpc.v1.cri'.containerd]\ndefault_runtime_name = 'crun'\n[plugins.'io.containerd.grpc.v1.cri'.containerd.runtimes.crun]\nruntime_type = 'io.containerd.runc.v2'\n",
		"imports":  "imports = ['other.toml', 'imports']\n" + criSection + "sandbox_image = 'old'\n",
	} {
		path := filepath.Join(dir, name)
		if text != "" {
			check(t, os.WriteFile(path, []byte(text), 0o600))
		}
		f := must(loadConfig(t.Context(), path))(t)
		check(t, f.grant(t.Context(), everything))
		check(t, writeFile(path, f.text))
		got := must(containerdconfig.Dump(t.Context(), "containerd", path))(t)
		if got.SandboxImage != everything.sandboxImage || !slices.Contains(got.CNI.PluginDirs(), "/plugins") || !got.SystemdCgroup ||
			got.RuntimeType != runcType || !got.RestrictOOMScoreAdj || len(got.DisabledPlugins) > 0 {
			t.Errorf("%s: containerd reads %+v in:\n%s", name, got, f.text)
		}
		again := must(loadConfig(t.Context(), path))(t)
		if check(t, again.grant(t.Context(), everything)); len(again.edits) > 0 {
			t.Errorf("%s: a second run sets %v", name, again.edits)
		}
	}
}

func TestFilesThatAreLeftToTheirOwner(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "config.toml")
	check(t, os.WriteFile(filepath.Join(dir, "drop-in.toml"), []byte(criSection+"sandbox_image = 'theirs'\n"), 0o600))
	for text, want := range map[string]string{
		"version = 2\nimports = ['drop-*.toml']\n":   "overrides what pods need; set this there",
		"version = 2\nroot = /r\n":                   "config.toml:2: ",
		"[plugins.cri]\nsandbox_image = 'theirs'\n":  "obsolete version 1",
		criSection + "cni = {bin_dir = '/theirs'}\n": `bin_dir = "/plugins" in [plugins."io.containerd.grpc.v1.cri".cni]`,
		"version = 2\noom_score = 'x'\n":             "containerd does not take",
	} {
		check(t, os.WriteFile(path, []byte(text), 0o600))
		f, err := loadConfig(t.Context(), path)
		if err == nil {
			err = f.grant(t.Context(), everything)
		}
		wantError(t, err, want)
	}
}

// fakeSystemctl stands in for systemd, with a containerd of the test's own.
const fakeSystemctl = `#!/bin/sh
cd "$(dirname "$0")"
[ "$1" = show ] && exec cat dependents
rm fails 2>/dev/null && exit 1
echo >>restarts
[ -f pid ] && kill -9 "$(cat pid)"
while [ -f pid ] && grep -qs containerd "/proc/$(cat pid)/cmdline"; do sleep 0.05; done
containerd --config "$PWD/config.toml" >>log 2>&1 &
echo $! >pid
`

const disabledCRI = `version = 2
root = "%[1]s/root"
state = "%[1]s/state"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"] # Docker's way
[grpc]
address = "%[1]s/sock"
[plugins."io.containerd.grpc.v1.cri"]
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "%[1]s/empty"
conf_dir = "%[1]s/net.d"
`

func TestFromDisabledCRIToARunningPod(t *testing.T) {
	// It goes with the namespaces, as do the daemon and the pod.
	const dir = "/run/setup"
	original := fmt.Sprintf(disabledCRI, dir)
	write := func(name, content string) { check(t, writeFile(filepath.Join(dir, name), []byte(content))) }
	read := func(name string) string {
		content, _ := os.ReadFile(filepath.Join(dir, name))
		return string(content)
	}
	write("config.toml", original)
	write("systemctl", fakeSystemctl)
	check(t, os.Chmod(dir+"/systemctl", 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	var said string
	c := Containerd{
		ConfigPath: dir + "/config.toml", Subnet: netip.MustParsePrefix("10.77.0.0/24"), IsService: true, RestrictOOMScoreAdj: true, DryRun: true,
		Program: must(os.Executable())(t),
		Say:     func(line string) { said += line + "\n" },
	}
	run := func() error {
		said = ""
		_, err := c.Run(t.Context())
		return err
	}
	untouched := func(when string) {
		t.Helper()
		if read("config.toml") != original || read("net.d/"+networkFile) != "" || read("empty/podagent") != "" {
			t.Fatalf("%s, the files have changed:\n%s", when, said)
		}
	}
	if check(t, run()); !strings.Contains(said, `"type": "podagent"`) || read("restarts") != "" {
		t.Errorf("a dry run said:\n%s", said)
	}
	untouched("after a dry run")
	c.DryRun = false

	write("state/io.containerd.runtime.v2.task/moby/db/config.json", "{}")
	write("dependents", "docker.service\n")
	wantError(t, run(), "would stop its containers")
	untouched("beside Docker's containers")
	check(t, os.RemoveAll(dir+"/state"))

	write("fails", "")
	wantError(t, run(), "is back as it was")
	untouched("after a failed restart")

	check(t, run())
	if read("config.toml.before-podagent") != original || !strings.Contains(read("config.toml"), "# Docker's way") {
		t.Errorf("the administrator's text is lost:\n%s", said)
	}
	cri := must(critools.New(critools.Options{Endpoint: dir + "/sock", Owner: t.TempDir()}))(t)
	defer cri.Close()
	must(cri.CheckSandboxImage(t.Context()))(t)
	sandbox := must(cri.RunPod(t.Context(), container.SandboxConfig{
		Pod: container.PodIdentity{UID: "web", Namespace: "default", Name: "web", Source: "api"}, Meta: container.Meta{Name: container.SandboxName, Hash: "5a", Network: "10.77.0.2"}, Hostname: "web",
	}))(t)
	if status := must(cri.SandboxStatus(t.Context(), sandbox))(t); status.IP != "10.77.0.2" {
		t.Errorf("the pod has the address %q", status.IP)
	}

	before := read("config.toml") + read("restarts")
	// The program has moved.
	check(t, link{dir + "/empty/podagent", "/gone"}.write())
	check(t, run())
	if check(t, run()); !strings.Contains(said, "nothing to change") {
		t.Errorf("a run with nothing to do said:\n%s", said)
	}
	c.SystemdCgroup = true
	wantError(t, run(), "pods run with the present one")
	if read("config.toml")+read("restarts") != before {
		t.Errorf("later runs changed something:\n%s", said)
	}
}
