//go:build e2e

package machines

import (
	"strings"
	"testing"

	"podagent/internal/testkit"
)

func TestUpgradeFromTheRelease(t *testing.T) {
	t.Parallel()
	for _, engine := range []engine{docker, containerd} {
		t.Run(engine.name, func(t *testing.T) {
			b := newBox(t, engine)
			release, err := testkit.BuildRelease()
			b.Must(err)
			today, err := todaysAgent(testkit.RepoRoot(t))
			b.Must(err)
			b.install(releasedAgent(release.Source()))
			if engine == containerd {
				// The release needs CNI's plugins, and cannot pass Docker's policy.
				b.Sh("mkdir -p /etc/cni/net.d; iptables -P FORWARD ACCEPT")
				b.upload("testdata/bridge.conflist", "/etc/cni/net.d/10-pods.conflist")
			}
			// The release has no command to set containerd up.
			b.upload(today, "today.deb")
			b.Sh("dpkg-deb --extract today.deb today; PATH=$PWD/today/usr/bin:$PATH; " + engine.setUp)
			b.declare("app.yaml")
			b.awaitApp()
			b.awaitWork(1)

			b.step("upgrade", func() {
				// The gateways go and the DNS server comes, so this lists the application's processes.
				b.keeps("pgrep --full '^sh /scripts/[a-z]*$' --oldest; pgrep --exact httpd; pgrep --full --exact cat", func() {
					b.Sh("dpkg --install today.deb; journalctl --sync; journalctl --unit=podagent", "podagent v1.0.0", "podagent v2.0.0")
					b.Await("the DNS server runs", func() bool { return b.Sh("pgrep --count podagent-netd || true") == "1" })
				})
			})
			b.step("reboot", func() {
				// CRI-O gives each container a scope like this.
				b.Sh(`setsid --fork systemd-run --scope --unit=crio-1 sh -c "trap 'cp ` + claim + `log seen; exit' TERM; sleep inf & touch trapped; wait" >/dev/null 2>&1
until [ -e trapped ]; do sleep 1; done`)
				b.rebootInOrder()
				b.Sh("cat seen", orderlyStop)
				b.awaitWork(2)
			})
			b.step("removal", func() {
				b.undisturbed(func() {
					b.Sh("dpkg --remove podagent", "pods keep running")
					if left := b.Sh("systemctl list-units --no-legend 'podagent*.service'"); left != "" {
						b.Errorf("left: %s", left)
					}
					b.Sh("dpkg --install today.deb; systemctl is-active podagent-shutdown")
				})
			})
		})
	}
}

func TestRegistry(t *testing.T) {
	b := newBox(t, docker)
	b.install(todaysAgent(testkit.RepoRoot(t)))
	b.install(todaysRegistry(testkit.RepoRoot(t)))
	b.Sh(`echo PODREGISTRY_PORT=8090 >>/etc/podregistry/podregistry.env
systemctl restart podregistry
cp -r /var/lib/podregistry/join /etc/podagent
sed -i '/ETCD/s/^#//; s/10.0.0.1/10.0.2.15/' /etc/podagent/podagent.env
systemctl restart podagent`)
	const api = "http://127.0.0.1:8090/api/v1beta1/"
	awaitListed := func(path, part string) {
		b.Await(path+" has "+part, func() bool {
			listed, _ := fetch(&b.api, api+path)
			return strings.Contains(listed, part)
		})
	}
	awaitListed("minions", `"box"`)
	b.upload("testdata/late.yaml", "late.yaml")
	b.Sh("curl --silent --show-error --fail-with-body --data-binary @late.yaml " + api + "pods")
	b.awaitReady("late")

	b.Reboot()
	awaitListed("pods", `"late"`)
	before := b.awaitReady("late").ContainerStatuses[0].ContainerID
	b.Sh("dpkg --purge podregistry; ls /var/lib/podregistry; if systemctl is-active podregistry; then exit 1; fi", "kept /var/lib/podregistry", "etcd")
	if after := b.awaitReady("late").ContainerStatuses[0].ContainerID; after != before {
		b.Errorf("the removal of the registry replaced %s by %s", before, after)
	}
}
