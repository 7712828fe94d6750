//go:build e2e

package machines

import (
	"strings"
	"testing"
)

// TestReboot is the short pass of `make test`.
func TestReboot(t *testing.T) {
	onBothEngines(t, func(b *box) {
		b.step("install", func() {
			b.Sh("cat /proc/1/comm; stat --file-system --format=%T /sys/fs/cgroup", "systemd", "cgroup2fs")
			b.Log(b.Sh("dpkg-query --show systemd docker.io containerd runc; uname --kernel-release --machine"))
			b.declare("app.yaml")
			b.awaitApp()
			b.awaitWork(1)
			if findings := b.Sh("podagent doctor", "ok    engine"); strings.Contains(findings, "warn") {
				b.Errorf("doctor warns:\n%s", findings)
			}
		})
		b.step("cgroups and AppArmor", func() {
			cgroup := b.cgroupOf(b.awaitReady("db"))
			b.Sh("cat /proc/$(head -n 1 "+cgroup+"/cgroup.procs)/attr/current", b.engine.profile+" (enforce)")
			b.compareStats("db", cgroup)
		})
		b.step("restart of the agent", func() {
			b.undisturbed(func() {
				b.Sh("systemctl restart podagent; if systemctl restart podagent-shutdown; then exit 1; fi; test ! -e " + claim + "log")
			})
		})
		b.step("reboot", func() {
			b.rebootInOrder()
			b.awaitWork(2)
			b.finishWork()
		})
	})
}
