package manifests

import (
	"maps"
	"testing"
)

func namespaceOf(metadata string) string {
	return "---\n{apiVersion: v1, kind: Namespace, metadata: {" + metadata + "}}\n"
}

func TestARepeatedNamespaceIsOne(t *testing.T) {
	result := Parse([]byte(namespaceOf("name: shop")+namespaceOf("name: shop, labels: {a: x, b: x}")+
		namespaceOf("name: shop, namespace: shop, labels: {b: z, kubernetes.io/metadata.name: other}")), fromFile)
	if found := describe(result); len(found) > 0 || len(result.Objects) != 1 {
		t.Fatalf("got %d objects, and %q", len(result.Objects), found)
	}
	if got := result.Objects[0]; got.Key().String() != "namespace/shop" || !maps.Equal(got.Value().GetLabels(), map[string]string{"a": "x", "b": "z"}) {
		t.Errorf("got %s with %v", got.Key(), got.Value().GetLabels())
	}
}

func TestNamespaceProblems(t *testing.T) {
	checkProblems(t, fromFile,
		expect("an export", "{apiVersion: v1, kind: Namespace, metadata: {name: a, uid: u}, spec: {finalizers: [kubernetes]}, status: {phase: Active}}"),
		expect("name", namespaceOf("name: a.b"), `E:2: metadata.name: "a.b" must be lower-case letters, digits and "-", with a letter or digit at each end`),
		expect("pod security", namespaceOf("name: a, labels: {pod-security.kubernetes.io/enforce: restricted}"),
			`W:2: metadata.labels["pod-security.kubernetes.io/enforce"]: is only a label here: pods are not checked against it`),
		expect("a pod", edit(inSpec(""), "Pod", "Namespace"), `E:2: kind: Namespace would be skipped, but this has the fields of a Pod; did you mean "Pod"?`),
	)
	checkProblems(t, Options{Cluster: true}, expect("the registry", namespaceOf("name: a"),
		"W:2: kind: Namespace is not supported, skipped: only one of v1 is read, and not by the registry; metadata.namespace works without it"))
}
