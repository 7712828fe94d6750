package agent_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/agent/container/fake"
	"podagent/agent/internal/network/fakenet"
)

func TestAHostPortRollsWithNoGapAndNeverLeadsToABadVersion(t *testing.T) {
	for name, bad := range map[string]string{"unstartable": unstartable, "crashing": exitsAtOnce, "never ready": "readinessProbe: {exec: {command: [fail]}}"} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.runtime.OnExec(func(context.Context, container.ID, []string) ([]byte, error) {
					return nil, &container.ExitError{Code: 1}
				})
				w.wait(w.post(web("image: app:1, " + hostPort(8080))))
				w.pass(time.Minute)
				first := w.Pods()[0]
				old, serving := first.Object.Status.PodIP+":80", w.running(first.Name, "c").ID
				w.runtime.Watch(func(i fake.Instance) {
					// It leads to the old pod whatever the new ones do, and away from it by the time that it stops.
					if got := w.net.Leads("", 8080); len(got) != 1 || (got[0] == old) == (i.Pod.UID == first.UID) {
						w.Errorf("as %s/%s is %s, the port leads to %v, and the old pod is %s", i.Pod.Name, i.Name, i.State, got, old)
					}
				})
				w.post(web("image: app:2, " + hostPort(8080) + ", " + bad))
				w.pass(time.Minute)
				w.restart()
				w.pass(time.Minute)
				w.expectLeads("", 8080, old)

				w.net.SetConnections(old)
				outcome := w.post(web("image: app:2, " + hostPort(8080)))
				w.pass(8 * time.Second)
				if got := w.running(first.Name, "c").ID; got != serving {
					w.Fatal("the old pod was stopped with a connection open")
				}
				w.net.SetConnections()
				w.wait(outcome)
				w.pass(time.Minute)
				w.expectServing(1, "app:2", "")
				w.expectLeads("", 8080, w.Pods()[0].Object.Status.PodIP+":80")
				w.runtime.Watch(nil)
			})
		})
	}
}

func TestAPodWhoseStateIsLostKeepsItsHostPort(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(simple("web", "app:1", hostPort(8080)))
		address := w.pod("web").Status.PodIP
		w.restart(w.loseRoot)
		w.pass(time.Minute)
		w.expect("web/c", "")
		w.expectLeads("", 8080, address+":80")
	})
}

func TestExternalIPsAndSourceRanges(t *testing.T) {
	scenario(t, func(w *world) {
		declare := func(ranges string) {
			w.wait(w.post(service("web", "type: LoadBalancer", "externalIPs: [192.0.2.7]", "loadBalancerSourceRanges: ["+ranges+"]")))
		}
		w.post(simple("web, labels: {app: web}", "app:1"))
		for ranges, want := range map[string]string{
			"198.51.100.0/25, 198.51.100.128/25, '2001:db8::/32'": "[{198.51.100.0 198.51.100.255}]", "'2001:db8::/32'": "[]", "": "all",
		} {
			declare(ranges)
			for address, want := range map[string]string{"": want, "192.0.2.7": want, w.service("web").ClusterIP: "all"} {
				w.expectLeads(address, 80, w.pod("web").Status.PodIP+":8080")
				got := "all"
				if sources := w.net.Routes(address)[0].Sources; sources != nil {
					got = fmt.Sprint(sources)
				}
				if got != want {
					w.Errorf("with the ranges %s, %q admits %s; want %s", ranges, address, got, want)
				}
			}
			if config, _ := w.net.DNS(); len(config.Ports) != 2 || (len(config.Ports[0].Sources) == 0) != (ranges == "") {
				w.Errorf("with the ranges %s, the daemon holds %v", ranges, config.Ports)
			}
		}

		w.wait(w.post(service("rival", "externalIPs: [192.0.2.7]")))
		w.expectServiceReason("rival", "HostPortUnavailable", "service default/web")
		w.wait(w.send(agent.Delete, service("web")))
		w.pass(5 * time.Second)
		w.expectServiceReason("rival", "", "")
		w.expectLeads("", 80)
	})
}

func TestExternalNameIsOnlyAName(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(simple("web, labels: {app: web}", "app:1") + service("db")))
		address := w.service("db").ClusterIP
		if unsettled := w.wait(w.post(service("db", "type: ExternalName", "externalName: db.example.org"))); unsettled != nil {
			w.Fatal(unsettled)
		}
		if name := w.net.Service("default", "db"); name.ExternalName != "db.example.org" || name.ClusterIP.IsValid() || w.service("db").ClusterIP != "" {
			w.Errorf("DNS has %+v, and the Service the address %q", name, w.service("db").ClusterIP)
		}
		w.expectLeads(address, 80)
		w.post(simple("client", "app:1"))
		if got := w.variable("client", "DB_SERVICE_HOST"); got != "" {
			w.Errorf("DB_SERVICE_HOST is %s", got)
		}
	})
}

func TestServicesOutliveTheStore(t *testing.T) {
	for name, lose := range map[string]func(*world){"damaged": (*world).damageCatalog, "deleted": (*world).deleteCatalog} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.wait(w.post(service("first", "type: NodePort")))
				w.wait(w.post(simple("web, labels: {app: web}", "app:1") + service("web", "type: NodePort")))
				w.wait(w.send(agent.Delete, service("first")))
				address, endpoint := w.service("web").ClusterIP, w.pod("web").Status.PodIP+":8080"
				for _, meanwhile := range []func(){func() {}, w.powerCut} {
					w.restart(meanwhile, func() { lose(w) })
					w.pass(time.Minute)
					w.expectEvent("Recovered", "goes on as it was last declared")
					w.expectLeads(address, 80, endpoint)
					w.expectLeads("", 30001, endpoint)
					if all := w.Services(); len(all) != 1 {
						w.Fatalf("the Services are %+v", all)
					}
				}
			})
		})
	}
}

func TestPoliciesAndListedAddressesOutliveTheStore(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(simple("web", "app:1") + denyAll + bareService("db") + endpoints("db", oneOfTwoReady)))
		w.net.Intercept(func(fakenet.Method) error {
			if isolations := w.net.Rules().Isolations; len(isolations) != 2 {
				w.Errorf("the isolations are %v", isolations)
			}
			return nil
		})
		w.restart(w.damageCatalog)
		w.pass(time.Minute)
		w.expectEndpoints("db", "192.0.2.1:1")
		w.restart()
	})
}

func TestAServiceThatTheStoreHasDroppedStaysGone(t *testing.T) {
	scenario(t, func(w *world) {
		w.wait(w.post(simple("web, labels: {app: web}", "app:1") + service("web", "type: NodePort")))
		path := filepath.Join(w.config.RootDir, "services.json")
		stale := fixtureText(w.T, path)
		w.wait(w.send(agent.Delete, service("web")))
		w.restart(func() { w.must(os.WriteFile(path, []byte(stale), 0o600)) })
		w.pass(time.Minute)
		if all, routes := w.Services(), w.net.Routes(""); len(all) > 0 || len(routes) > 0 {
			w.Fatalf("the Services are %+v, and the host's ports %v", all, routes)
		}
		w.post(simple("late", "app:1", hostPort(30000)))
		w.running("late", "c")
	})
}
