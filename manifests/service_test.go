package manifests

import (
	"testing"
)

// serviceOf has its metadata on line 3, and the fields from line 5.
func serviceOf(fields string) string {
	return "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec:\n" + indent(fields, "  ") + "  selector: {app: a}\n"
}

const onePort = "\nports: [{port: 80}]"

func TestServiceDefaults(t *testing.T) {
	const plain, early = "type: ClusterIP, sessionAffinity: None, ", "type: LoadBalancer, sessionAffinity: None, "
	for input, want := range map[string]string{
		serviceOf(onePort): plain + "ports: [{port: 80, targetPort: 80, protocol: TCP}]",
		serviceOf("ports: [{port: 80, targetPort: 0}]"):                    plain + "ports: [{port: 80, targetPort: 80, protocol: TCP}]",
		serviceOf("ports: [{port: 80, targetPort: '81'}]"):                 plain + "ports: [{port: 80, targetPort: 81, protocol: TCP}]",
		serviceOf("clusterIPs: [None]"):                                    plain + "clusterIP: None",
		serviceOf("clusterIP: 10.0.0.1\nclusterIPs: [10.0.0.1]" + onePort): plain + "ports: [{port: 80, targetPort: 80, protocol: TCP}]",

		serviceOf("sessionAffinity: ClientIP\nclusterIP: None"): "type: ClusterIP, clusterIP: None, sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 10800}}",

		// A target of 0 is the pod's first port.
		"{id: web, port: 80, labels: {app: a}}":                                                          early + "ports: [{port: 80, targetPort: 0, protocol: TCP}]",
		"{id: web, port: 53, protocol: udp, containerPort: dns, selector: {app: a}, labels: {app: b}}":   early + "ports: [{port: 53, targetPort: dns, protocol: UDP}]",
		"{kind: Service, apiVersion: v1beta1, id: web, port: 80, containerPort: 81, selector: {app: a}}": early + "ports: [{port: 80, targetPort: 81, protocol: TCP}]",
	} {
		checkInvariants(t, []byte(input))
		object := parseOne(t, input)
		checkSpec(t, object, want)
		if object.Key() != (Key{KindService, "default", "web"}) || object.Service.Spec.Selector["app"] != "a" {
			t.Errorf("%s: got %v", input, object.Service)
		}
	}
}

func TestServiceProblems(t *testing.T) {
	checkProblems(t, fromFile,
		expect("no ports", serviceOf(""), "E:4: spec.ports: must list at least one port, unless clusterIP is None"),
		expect("no selector", edit(serviceOf(onePort), "{app: a}", "{}"), "W:7: spec.selector: is missing, so the Service has no endpoints unless an Endpoints or an EndpointSlice lists them"),
		expect("name", edit(serviceOf(onePort), "web", "my.web"),
			`E:3: metadata.name: "my.web" must be lower-case letters, digits and "-", with a letter or digit at each end`),
		expect("unnamed", serviceOf("ports: [{port: 80}, {name: b, port: 81}]"), "E:5: spec.ports[0].name: is required when a Service has several ports"),
		expect("port twice", serviceOf("ports: [{name: a, port: 80}, {name: b, port: 80}]"), "E:5: spec.ports[1].port: 80/TCP is already used by spec.ports[0].port"),
		expect("both protocols", serviceOf("ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP}]")),
		expect("SCTP", serviceOf("ports: [{port: 80, protocol: SCTP}]"), `E:5: spec.ports[0].protocol: must be TCP or UDP, not "SCTP"`),
		expect("target", serviceOf("ports: [{port: 80, targetPort: 80800}]"), "E:5: spec.ports[0].targetPort: must be from 1 to 65535, not 80800"),
		expect("node port inside", serviceOf("ports: [{port: 80, nodePort: 30080}]"), "E:5: spec.ports[0].nodePort: needs type: NodePort or LoadBalancer"),
		expect("node port as its port", serviceOf("ports: [{port: 30080, nodePort: 30080}]\ntype: LoadBalancer")),
		expect("node port as another port", serviceOf("ports: [{name: a, port: 80}, {name: b, port: 81, nodePort: 80}]\ntype: LoadBalancer"),
			"E:5: spec.ports[1].nodePort: 80/TCP is already used by spec.ports[0].port"),
		expect("headless outside", serviceOf("clusterIP: None\ntype: NodePort"+onePort), "E:5: spec.clusterIP: cannot be None with type: NodePort"),
		expect("own address", serviceOf("clusterIP: 10.0.0.1"+onePort),
			"W:5: spec.clusterIP: not supported, ignored: the agent chooses the address; reach the Service by its name"),
		expect("affinity", serviceOf("sessionAffinity: clientIP"+onePort), `E:5: spec.sessionAffinity: must be None or ClientIP, not "clientIP"`),
		expect("endless affinity", serviceOf("sessionAffinityConfig: {clientIP: {timeoutSeconds: 0}}\nsessionAffinity: ClientIP"+onePort),
			"E:5: spec.sessionAffinityConfig.clientIP.timeoutSeconds: must be from 1 to 86400, not 0"),
		expect("only its time", serviceOf("sessionAffinityConfig: {clientIP: {timeoutSeconds: 5}}"+onePort),
			"W:5: spec.sessionAffinityConfig: has no effect without sessionAffinity: ClientIP"),
		expect("2014 spelling", "id: web\nport: 0\ncontainerPort: 80800\nselector: {a: b}",
			"E:2: port: is required, from 1 to 65535", "E:3: containerPort: must be from 1 to 65535, not 80800"),
	)
}

func TestHostIP(t *testing.T) {
	const local, at = HostIP + ": 127.0.0.1", `:3: metadata.annotations["podagent/host-ip"]: `
	const open = "refused because the ports would be published on every address"
	published := serviceOf("type: NodePort" + onePort)
	checkProblems(t, fromFile,
		expect("node port", withAnnotation(published, local)),
		expect("2014", "{id: web, port: 80, selector: {a: b}, annotations: {"+local+"}}"),
		expect("a name", withAnnotation(published, HostIP+": localhost"), "E"+at+`must be an IP address, not "localhost"`),
		expect("empty", withAnnotation(published, HostIP+": ''"), "E"+at+`must be an IP address, not ""`),
		expect("not published", withAnnotation(serviceOf(onePort), local), "W"+at+"has no effect here; only the types NodePort and LoadBalancer publish ports"),
		expect("on a workload", withAnnotation(workloadOf(KindDeployment, ""), local), "W"+at+"has no effect here; it belongs in a Service's metadata.annotations"),
		expect("misspelt", withAnnotation(published, "podagent/hostIP: 127.0.0.1"),
			`E:3: metadata.annotations["podagent/hostIP"]: unknown annotation, `+open+`; did you mean "podagent/host-ip"?`),
		expect("as a label", edit(withAnnotation(published, local), "annotations", "labels"),
			`E:3: metadata.labels["podagent/host-ip"]: belongs in metadata.annotations, `+open),
		expect("block misspelt", edit(withAnnotation(published, local), "annotations", "annotation"),
			`E:3: metadata.annotation: unknown field, refused because it looks like a restriction; did you mean "annotations"?`),
		expect("one level up", edit(published, "name: web", "name: web, "+local),
			`E:3: metadata["podagent/host-ip"]: unknown field, refused because it looks like a restriction; it belongs in metadata.annotations`),
	)
}
