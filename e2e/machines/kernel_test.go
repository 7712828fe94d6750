//go:build e2e

package machines

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"testing"

	cadvisor "github.com/google/cadvisor/info/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestKernel(t *testing.T) {
	onBothEngines(t, func(b *box) {
		// As the unit of containerd 2 leaves it.
		b.Sh(`mkdir /etc/systemd/system/containerd.service.d
printf '[Service]\nLimitNOFILE=1024:524288\n' >/etc/systemd/system/containerd.service.d/files.conf
systemctl daemon-reload; systemctl try-restart containerd docker`)
		b.declare("kernel.yaml")
		cat := func(container, path string) string {
			return b.get("/run/confined/" + container + "?cmd=cat&cmd=" + path)
		}

		b.step("AppArmor", func() {
			b.awaitPod("confined", "waits for its profile", func(status corev1.PodStatus) bool { return strings.Contains(status.Message, "is not loaded") })
			b.Sh("echo 'profile own flags=(attach_disconnected) { file, signal, unix, }' | apparmor_parser --replace")
			b.awaitReady("confined")
			for container, want := range map[string]string{"c": b.engine.profile + " (enforce)", "free": "unconfined", "own": "own (enforce)"} {
				if got := cat(container, "/proc/1/attr/current"); !strings.Contains(got, want) {
					b.Errorf("%s runs as %q, want %q", container, got, want)
				}
			}
		})
		b.step("open files", func() {
			if limits := cat("c", "/proc/1/limits"); number(limits, `^Max open files +(\d+)`) != 524288 {
				b.Errorf("the limits:\n%s", limits)
			}
		})
		b.step("OOM kills", func() {
			ended := b.awaitPod("greedy", "fails", func(status corev1.PodStatus) bool { return status.Phase == corev1.PodFailed })
			for _, container := range ended.ContainerStatuses {
				if exit := container.State.Terminated; exit.Reason != "OOMKilled" {
					b.Errorf("%s: %+v", container.Name, exit)
				}
			}
		})
		b.step("a memory request is protected from above", func() {
			b.Sh("systemctl daemon-reload")
			b.Await("the slice has the sum of the requests", func() bool { return number(b.Sh("cat /sys/fs/cgroup/system.slice/memory.low"), `(\d+)`) == 24<<20 })
		})
		b.step("the host's interfaces", func() {
			b.Sh("ip -brief link show type bridge", "podagent-")
			var info cadvisor.ContainerInfo
			b.Must(json.Unmarshal([]byte(b.get("/stats/confined?num_stats=1")), &info))
			var names []string
			for _, link := range info.Stats[0].Network.Interfaces {
				names = append(names, link.Name)
			}
			if !slices.Equal(names, []string{"eth0"}) {
				b.Errorf("the pod has %v", names)
			}
		})
		b.step("a pod on the host's network is no local user", func() {
			if got := b.get("/run/confined/c?cmd=sh&cmd=-c&cmd=" + url.QueryEscape("wget -O- http://127.0.0.1:10250/pods 2>&1; true")); !strings.Contains(got, "401 Unauthorized") {
				b.Errorf("it got: %s", got)
			}
		})
		b.step("ufw", func() {
			b.Sh("rm /etc/podagent/manifests/kernel.yaml; ufw allow ssh; ufw --force enable")
			b.declare("app.yaml")
			b.awaitApp()
			b.Sh("podagent doctor", "ok    traffic")
		})
		for _, change := range []string{"ufw reload", "systemctl restart nftables", "iptables -P FORWARD DROP; iptables -F FORWARD", "iptables-legacy -P FORWARD DROP"} {
			b.step(change, func() {
				b.undisturbed(func() { b.Sh(change) })
				b.Await("db finds its peer", func() bool {
					return strings.Contains(b.get("/run/db/c?cmd=sh&cmd=-c&cmd="+url.QueryEscape(". /scripts/common; finds peer")), "yes")
				})
			})
		}
	})
}
