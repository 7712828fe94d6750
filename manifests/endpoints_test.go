package manifests

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	bareService = "apiVersion: v1\nkind: Service\nmetadata: {name: db}\nspec: {ports: [{port: 5432}]}\n---\n"
	// These have their addresses on line 5, and their ports on line 6.
	handEndpoints = "apiVersion: v1\nkind: Endpoints\nmetadata: {name: db}\nsubsets:\n- addresses: [{ip: 192.0.2.7}]\n  ports: [{port: 5432}]\n"
	handSlice     = "apiVersion: discovery.k8s.io/v1\nkind: EndpointSlice\nmetadata: {name: db-1, labels: {kubernetes.io/service-name: db}}\n" +
		"addressType: IPv4\nendpoints: [{addresses: [192.0.2.7]}]\nports: [{port: 5432}]\n"
)

func TestEndpointsAreDeclared(t *testing.T) {
	for input, want := range map[string]Key{
		handEndpoints:                          {"Endpoints", "default", "db"},
		handSlice:                              {"EndpointSlice", "default", "db-1"},
		edit(handSlice, "io/v1", "io/v1beta1"): {"EndpointSlice", "default", "db-1"},
	} {
		checkInvariants(t, []byte(input))
		if got := parseOne(t, input).Key(); got != want {
			t.Errorf("%s: got %v", input, got)
		}
	}
}

// The store keeps these very bytes, so later releases must read them.
func TestStoredEndpointsOpen(t *testing.T) {
	for manifest, stored := range map[string]string{
		handEndpoints: `{"other":{"value":{"kind":"Endpoints","apiVersion":"v1","metadata":{"name":"db","namespace":"default"},` +
			`"subsets":[{"addresses":[{"ip":"192.0.2.7"}],"ports":[{"port":5432,"protocol":"TCP"}]}]}}}`,
		handSlice: `{"other":{"value":{"kind":"EndpointSlice","apiVersion":"discovery.k8s.io/v1",` +
			`"metadata":{"name":"db-1","namespace":"default","labels":{"kubernetes.io/service-name":"db"}},` +
			`"addressType":"IPv4","endpoints":[{"addresses":["192.0.2.7"],"conditions":{}}],"ports":[{"name":"","protocol":"TCP","port":5432}]}}}`,
	} {
		var opened Object
		if err := json.Unmarshal([]byte(stored), &opened); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(parseOne(t, manifest).Value(), opened.Value()); diff != "" {
			t.Errorf("-declared +stored:\n%s", diff)
		}
	}
}

func TestEndpointsProblems(t *testing.T) {
	const (
		unlisted = "W:4: spec.selector: is missing, so the Service has no endpoints unless an Endpoints or an EndpointSlice lists them"
		special  = " is a loopback, link-local, multicast or unspecified address; for a server on this machine, give the address of one of its interfaces"
		onlyIPv4 = "not supported, ignored: a Service leads only to IPv4 addresses"
		made     = "that no controller has made is read, and not by the registry"
	)
	checkProblems(t, fromFile,
		expect("with its Endpoints", bareService+handEndpoints),
		expect("with its slice", bareService+handSlice),
		expect("with another's", bareService+edit(handEndpoints, "name: db", "name: db, namespace: other"), unlisted),
		expect("a name", edit(handEndpoints, "192.0.2.7", "db.example"), `E:5: subsets[0].addresses[0].ip: must be an IP address, not "db.example"`),
		expect("loopback", edit(handEndpoints, "192.0.2.7", "127.0.0.1"), "E:5: subsets[0].addresses[0].ip: 127.0.0.1"+special),
		expect("link-local", edit(handSlice, "192.0.2.7", "169.254.7.7"), "E:5: endpoints[0].addresses[0]: 169.254.7.7"+special),
		expect("IPv6", edit(handEndpoints, "192.0.2.7", "'2001:db8::1'"), "W:5: subsets[0].addresses[0].ip: "+onlyIPv4),
		expect("names", edit(edit(handSlice, "IPv4", "FQDN"), "192.0.2.7", "db.example"), "W:4: addressType: "+onlyIPv4),
		expect("host name", edit(handEndpoints, "7}", "7, hostname: 'a b'}"),
			`E:5: subsets[0].addresses[0].hostname: "a b" must be lower-case letters, digits and "-", with a letter or digit at each end`),
		expect("no address", edit(handSlice, "192.0.2.7", ""), "E:5: endpoints[0].addresses: must list an address"),
		expect("two addresses", edit(handSlice, "192.0.2.7", "192.0.2.7, 192.0.2.8"),
			"W:5: endpoints[0].addresses[1]: is not used, as in Kubernetes: give each address an entry of its own in endpoints"),
		expect("no Service", edit(handSlice, "kubernetes.io/service-name", "app"),
			"W:3: metadata.labels: lacks kubernetes.io/service-name, so no Service leads to these endpoints"),
		expect("unnamed", edit(handSlice, "{port: 5432}", "{port: 1}, {name: b, port: 2}"), "E:6: ports[0].name: is required when there are several ports"),
		expect("no number", edit(handSlice, "port: 5432", "name: a"), "W:6: ports[0].port: is missing, so no Service leads to this port"),
		expect("SCTP", edit(handEndpoints, "5432", "5432, protocol: SCTP"), "W:6: subsets[0].ports[0].protocol: not supported, ignored: a Service's ports are TCP or UDP"),
		expect("with a selector", edit(bareService, "spec: {", "spec: {selector: {a: b}, ")+handEndpoints,
			"W:4: spec.selector: overrules the Endpoints of this name, which has no effect: remove one of the two"),
		expect("an older export", edit(handEndpoints, "name: db", "name: db, annotations: {endpoints.kubernetes.io/last-change-trigger-time: x}"),
			"W:2: kind: Endpoints is not supported, skipped: only one of v1 "+made),
		expect("another's label", edit(handEndpoints, "name: db", "name: db, labels: {endpoints.kubernetes.io/managed-by: me}")),
		expect("version", edit(handSlice, "discovery.k8s.io/v1", "v1"), `E:1: apiVersion: must be discovery.k8s.io/v1, not "v1"`),
		expect("an exported slice", edit(handSlice, "labels: {", "labels: {endpointslice.kubernetes.io/managed-by: endpointslice-controller.k8s.io, "),
			"W:2: kind: EndpointSlice is not supported, skipped: only one "+made),
		expect("exported Endpoints", edit(handEndpoints, "name: db", "name: db, labels: {endpoints.kubernetes.io/managed-by: podagent}"),
			"W:2: kind: Endpoints is not supported, skipped: only one of v1 "+made),
		expect("2014", "{kind: Endpoints, apiVersion: v1beta1, id: db, endpoints: ['192.0.2.7:1']}",
			"W:1: kind: Endpoints is not supported, skipped: only one of v1 "+made),
	)
	checkProblems(t, Options{Cluster: true}, expect("the registry", handSlice, "W:2: kind: EndpointSlice is not supported, skipped: only one "+made))
}

func TestSlipsThatWouldTakeEndpointsAway(t *testing.T) {
	for _, test := range []struct{ inForce, old, with, want string }{
		{handSlice, "k8s.io/v1", "k8.io/v1", "1: apiVersion: \"discovery.k8.io/v1\" is skipped, so endpointslice/default/db-1 would be removed"},
		{handSlice, "service-name", "servicename", "1: metadata.labels: has lost kubernetes.io/service-name, so the Service db would lose"},
		{handEndpoints, "name: db", "name: db, labels: {endpoints.kubernetes.io/managed-by: podagent}", "says that a controller made this"},
		{handSlice, "service-name: db", "service-name: other", ""},
	} {
		inForce := parseOne(t, test.inForce)
		slips := Parse([]byte(edit(test.inForce, test.old, test.with)), fromFile).Slips(func(key Key) InForce {
			if key != inForce.Key() {
				return InForce{}
			}
			return InForce{Object: inForce, Replaced: true}
		})
		if got := fmt.Sprint(slips); !strings.Contains(got, test.want) || (test.want == "") != (len(slips) == 0) {
			t.Errorf("with %s: got %s; want %q", test.with, got, test.want)
		}
	}
}
