//go:build e2e

package machines

import (
	"strings"
	"testing"
)

func TestFaults(t *testing.T) {
	onBothEngines(t, func(b *box) {
		b.declare("app.yaml")
		b.awaitApp()
		runs := 1
		b.awaitWork(runs)
		b.step("restart of the engine", func() {
			restart := func() { b.Sh("systemctl restart " + b.engine.name) }
			if b.engine == containerd {
				b.undisturbed(restart)
			} else {
				restart()
				runs++
			}
			b.awaitWork(runs)
			b.awaitApp()
		})
		var staysFinished func()
		b.step("power cut", func() {
			b.Sh("sync")
			b.CutPower()
			b.PowerOn()
			b.awaitWork(runs + 1)
			b.awaitApp()
			staysFinished = b.finishWork()
		})
		b.step("power cut just after a start", func() {
			b.declare("late.yaml")
			b.Sh("sync /etc/podagent/manifests/late.yaml")
			b.awaitReady("late")
			// This commits the journal, and with it the names of files whose content is not yet on the disk.
			b.Sh("touch mark; sync mark")
			b.CutPower()
			b.PowerOn()
			b.awaitApp()
			b.awaitReady("late")
			staysFinished()
			b.Sh("rm /etc/podagent/manifests/late.yaml")
			b.Await("late is removed", func() bool {
				pods := b.get("/pods")
				return pods != "" && !strings.Contains(pods, `"late"`)
			})
		})
		b.step("reboot with the agent stopped, and its settings broken", func() {
			b.Sh(`systemctl stop podagent; echo PODAGENT_PORT=none >>/etc/podagent/podagent.env
mkdir /etc/systemd/system/podagent.service.d
printf '[Service]\nExecStart=\nExecStart=podagent -port 10250\n' >/etc/systemd/system/podagent.service.d/port.conf`)
			b.rebootInOrder()
			staysFinished()
		})
		b.step("reset", func() {
			b.Sh("systemctl stop podagent; podagent reset -port 10250", "removed pod default/db")
			if left, _ := b.Try(b.engine.running); left != "" {
				b.Errorf("left:\n%s", left)
			}
			if left := b.Sh("nft list ruleset; iptables-save; ip link; ip route"); strings.Contains(left, "podagent") {
				b.Errorf("left in the kernel:\n%s", left)
			}
		})
	})
}
