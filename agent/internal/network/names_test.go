package network_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/services"
)

func TestNames(t *testing.T) {
	inRig(t, func(r *rig) {
		first := pod("10.0.0.3", func(b *services.Backend) { b.Object.Spec.Hostname, b.Object.Spec.Subdomain = "db-0", "all" })
		world := services.World{
			Services: []services.Service{service("web"), headless("all")},
			Pods:     []services.Backend{pod("10.0.0.4"), first, pod("10.0.0.5", unready), pod("10.0.0.6", leaving)},
		}
		r.restartWith("10.0.0.0/16", `"default/web":"10.0.255.9"`, world)
		for name, want := range map[string]string{"web": "10.0.255.9", "all": "10.0.0.3 10.0.0.4", "db-0.all": "10.0.0.3", "db-0.web": ""} {
			expect(r, name, r.resolve("default", name), want)
			expect(r, name+" from elsewhere", r.resolve("other", name), "")
			for _, suffix := range []string{".default", ".default.svc", ".default.svc.cluster.local"} {
				expect(r, name+suffix, r.resolve("default", name+suffix), want)
				expect(r, name+suffix+" from elsewhere", r.resolve("other", name+suffix), want)
			}
		}

		before := r.nameChanges.Load()
		inherited(&first)
		r.show(one(headless("web"), first))
		expect(r, "a Service that became headless", r.resolve("default", "web"), "10.0.0.3")
		expect(r, "FilesChanged was called", r.nameChanges.Load() > before, true)
	})
}

func TestWhoIsGivenTheDNSServerAndWhoTheNames(t *testing.T) {
	inRig(t, func(r *rig) {
		r.show(several("web"))
		for _, test := range []struct {
			network    string
			policy     corev1.DNSPolicy
			dns, hosts bool
		}{
			{"10.0.0.4", corev1.DNSClusterFirst, true, false},
			{"", corev1.DNSClusterFirst, false, true},
			{container.OnHost, corev1.DNSClusterFirst, true, true},
			{container.OnHost, corev1.DNSClusterFirstWithHostNet, true, false},
		} {
			p := pod("10.0.0.4")
			p.Sandbox.Network, p.Object.Spec.DNSPolicy, p.Object.Spec.HostNetwork = test.network, test.policy, test.network == container.OnHost
			if names := r.NamesFor(p.Object, p.Sandbox); (names.DNS == r.net.Subnet().DNS()) != test.dns || (len(names.Hosts) > 0) != test.hosts {
				r.Errorf("%+v: got %+v", test, names)
			}
		}
	})
}

func TestVariables(t *testing.T) {
	inRig(t, func(r *rig) {
		db := service("my-db")
		db.Object.Spec.Ports = []corev1.ServicePort{{Name: "sql-in", Port: 5432}, {Name: "dns", Port: 53, Protocol: corev1.ProtocolUDP}}
		r.restartWith("10.0.0.0/16", `"default/my-db":"10.0.255.9"`, services.World{Services: []services.Service{db, headless("all")}})
		var got []string
		for _, variable := range r.Env("default") {
			got = append(got, variable.Name+"="+variable.Value)
		}
		expect(r, "variables", strings.Join(got, "\n"), `MY_DB_SERVICE_HOST=10.0.255.9
MY_DB_SERVICE_PORT=5432
MY_DB_PORT=tcp://10.0.255.9:5432
MY_DB_SERVICE_PORT_SQL_IN=5432
MY_DB_PORT_5432_TCP=tcp://10.0.255.9:5432
MY_DB_PORT_5432_TCP_PROTO=tcp
MY_DB_PORT_5432_TCP_PORT=5432
MY_DB_PORT_5432_TCP_ADDR=10.0.255.9
MY_DB_SERVICE_PORT_DNS=53
MY_DB_PORT_53_UDP=udp://10.0.255.9:53
MY_DB_PORT_53_UDP_PROTO=udp
MY_DB_PORT_53_UDP_PORT=53
MY_DB_PORT_53_UDP_ADDR=10.0.255.9`)
		expect(r, "variables in another namespace", len(r.Env("other")), 0)

		before := r.nameChanges.Load()
		r.show(several("my-db"))
		expect(r, "calls of FilesChanged for a new port", r.nameChanges.Load(), before+1)
	})
}
