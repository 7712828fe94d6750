package agent_test

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"podagent/agent"
	"podagent/agent/container"
)

func withPodCIDR(prefix string) func(*agent.Config) {
	return func(c *agent.Config) { c.PodCIDR = netip.MustParsePrefix(prefix) }
}

// expectConnected checks that a pod runs at an address, with its link and rules.
func (w *world) expectConnected(name, address string) {
	w.Helper()
	link, works := w.net.Link(w.running(name, "c").Sandbox)
	if shown := w.pod(name).Status.PodIP; !works || link.Address.String() != address || shown != address {
		w.Fatalf("%s is connected at %v (%t), and shown at %s; want %s", name, link.Address, works, shown, address)
	}
}

func (w *world) loseRecords() {
	records, err := filepath.Glob(filepath.Join(w.config.RootDir, "pods", "*", "pod.json"))
	w.must(err)
	for _, record := range records {
		w.must(os.Remove(record))
	}
}

// fullSubnet has as many pods as a /28 has room for.
func fullSubnet() (pods string) {
	for i := range 8 {
		pods += simple(fmt.Sprint("p", i), "app:1")
	}
	return pods
}

func TestPodsKeepTheirAddresses(t *testing.T) {
	for name, upset := range map[string]func(*world){
		"new sandboxes":              (*world).killSandboxes,
		"a restart":                  func(w *world) { w.restart() },
		"a reboot":                   func(w *world) { w.restart(w.powerCut) },
		"lost records":               func(w *world) { w.restart(w.loseRecords) },
		"lost records and a reboot":  func(w *world) { w.restart(w.loseRecords, w.powerCut) },
		"a lost root directory":      func(w *world) { w.restart(w.loseRoot) },
		"a reset, which leaves none": func(w *world) { w.restart(w.reset) },
	} {
		t.Run(name, func(t *testing.T) {
			// In a full subnet, most pods are not where their UID alone would put them.
			scenario(t, func(w *world) {
				w.writeFile("pods.yaml", fullSubnet())
				before := map[string]string{}
				for _, p := range w.Pods() {
					before[p.Name] = p.Object.Status.PodIP
				}
				upset(w)
				w.pass(10 * time.Second)
				for name, address := range before {
					w.expectConnected(name, address)
				}
				if linked := w.net.Linked(); len(linked) != 8 {
					w.Errorf("the links are %v", linked)
				}
			}, withPodCIDR("10.9.0.0/28"))
		})
	}
}

func TestAPodWaitsForAFreeAddress(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(fullSubnet())
		w.post(simple("late", "app:1"))
		w.expectStatus("late", "Pending", "CreatePodSandboxError", "10.9.0.0/28 has no free address")
		freed := w.pod("p1").Status.PodIP
		w.send(agent.Delete, simple("p1", "app:1"))
		w.pass(time.Minute)
		w.expectConnected("late", freed)
	}, withPodCIDR("10.9.0.0/28"))
}

func TestAPodOnTheHostGetsNoLink(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(pod("web", "hostNetwork: true, containers: [{name: c, image: app:1, ports: [{containerPort: 80}]}]"))
		if sandbox := w.running("web", container.SandboxName); sandbox.Network != container.OnHost || len(w.net.Linked()) > 0 || len(w.net.Routes("")) > 0 {
			w.Errorf("its network is %q, beside the links %v and the routes %v", sandbox.Network, w.net.Linked(), w.net.Routes(""))
		}
	})
}
