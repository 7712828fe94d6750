package manifests

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/kinds"
)

const (
	rangesKey = corev1.AnnotationLoadBalancerSourceRangesKey
	atRanges  = `:3: metadata.annotations["` + rangesKey + `"]: `
)

func aliasOf(spec string) string {
	return "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {type: ExternalName, " + spec + "}"
}

func TestExternalNamesAndAddresses(t *testing.T) {
	const unusable = " is a loopback, link-local, multicast or unspecified address"
	checkProblems(t, fromFile,
		expect("alias", aliasOf("externalName: db.example.")),
		expect("no name", aliasOf("ports: [{port: 80}]"), "E:4: spec.externalName: is required with type: ExternalName"),
		expect("a URL", aliasOf("externalName: 'http://db'"), `E:4: spec.externalName: must be a host name in lower case, such as db.example.com, not "http://db"`),
		expect("an address", aliasOf("externalName: 192.0.2.1"),
			"W:4: spec.externalName: is looked up as a name, so an address does not work; list it in an EndpointSlice, for a Service with no selector"),
		expect("headless alias", aliasOf("externalName: db, clusterIP: None"), "E:4: spec.clusterIP: cannot be None with type: ExternalName"),
		expect("published alias", aliasOf("externalName: db, ports: [{port: 1, nodePort: 2}]"), "E:4: spec.ports[0].nodePort: needs type: NodePort or LoadBalancer"),
		expect("name without its type", serviceOf("externalName: db"+onePort), "W:5: spec.externalName: has no effect without type: ExternalName"),
		expect("addresses", serviceOf("externalIPs: [192.0.2.1, '2001:db8::1']\nexternalTrafficPolicy: Local"+onePort)),
		expect("bad addresses", serviceOf("externalIPs: [db, 127.0.0.1, '::', 'fe80::1', 224.0.0.1, 192.0.2.1, 192.0.2.1]"+onePort),
			`E:5: spec.externalIPs[0]: must be an IP address, not "db"`, "E:5: spec.externalIPs[1]: 127.0.0.1"+unusable, "E:5: spec.externalIPs[2]: ::"+unusable,
			"E:5: spec.externalIPs[3]: fe80::1"+unusable, "E:5: spec.externalIPs[4]: 224.0.0.1"+unusable, "E:5: spec.externalIPs[6]: 192.0.2.1 is listed twice"),
		expect("headless with an address", serviceOf("externalIPs: [192.0.2.1]\nclusterIP: None"), "W:5: spec.externalIPs: has no effect on a Service that has no cluster IP"),
	)
}

func TestSourceRanges(t *testing.T) {
	published, listed := serviceOf("type: NodePort"+onePort), serviceOf("loadBalancerSourceRanges: [' 10.1.2.3/8 ', '2001:db8::/32']\ntype: NodePort"+onePort)
	const annotation, noRange = rangesKey + ": ' 192.0.2.0/24 , 198.51.100.7/32'", "must be a range of addresses, such as 192.0.2.0/24 or 192.0.2.7/32, not "
	for input, want := range map[string]string{
		published: "[]",
		withAnnotation(published, rangesKey+": ' '"): "[]",
		withAnnotation(published, annotation):        "[192.0.2.0/24 198.51.100.7/32]",
		withAnnotation(listed, annotation):           "[10.0.0.0/8 2001:db8::/32]",
	} {
		if got := fmt.Sprint(kinds.SourceRanges(Parse([]byte(input), fromFile).Objects[0].Service)); got != want {
			t.Errorf("%s\ngot %s, want %s", input, got, want)
		}
	}
	checkProblems(t, fromFile,
		expect("listed", listed),
		expect("on external addresses", withAnnotation(serviceOf("externalIPs: [192.0.2.1]"+onePort), annotation)),
		expect("both", withAnnotation(listed, annotation), "W"+atRanges+"has no effect beside spec.loadBalancerSourceRanges"),
		expect("an address", edit(listed, "/8", ""), "E:5: spec.loadBalancerSourceRanges[0]: "+noRange+`"10.1.2.3"`),
		expect("only a comma", withAnnotation(published, rangesKey+": ','"), "E"+atRanges+noRange+`""`),
		expect("not published", withAnnotation(serviceOf(onePort), annotation), "W"+atRanges+"has no effect, as the Service publishes no port; a NetworkPolicy keeps pods out"),
		expect("on a workload", withAnnotation(workloadOf(KindDeployment, ""), annotation),
			"E"+atRanges+"belongs in a Service's metadata.annotations, refused because the ports would be open to every client"),
		expect("block misspelt", edit(withAnnotation(published, annotation), "annotations", "annotation"),
			`E:3: metadata.annotation: unknown field, refused because it looks like a restriction; did you mean "annotations"?`),
	)
}

func TestTheRegistryRefusesWhatItCannotServe(t *testing.T) {
	const open = "not supported: a Service of the registry would be open to every client; restrict it in the hosts' firewalls"
	checkProblems(t, Options{Cluster: true},
		expect("alias", aliasOf("externalName: db"), "E:4: spec.type: not supported: a Service of the registry cannot stand for another name; give the pods that name, or use hostAliases"),
		expect("addresses", serviceOf("externalIPs: [192.0.2.1]"+onePort), "E:5: spec.externalIPs: not supported: a Service of the registry has no address of its own; use type LoadBalancer"),
		expect("ranges", serviceOf("loadBalancerSourceRanges: [10.0.0.0/8]"+onePort), "E:5: spec.loadBalancerSourceRanges: "+open),
		expect("annotation", withAnnotation(serviceOf(onePort), rangesKey+": 10.0.0.0/8"), "E"+atRanges+open),
		expect("local", serviceOf("externalTrafficPolicy: Local"+onePort),
			"W:5: spec.externalTrafficPolicy: not supported, ignored: a Service of the registry leads to the pods of every machine"),
	)
}
