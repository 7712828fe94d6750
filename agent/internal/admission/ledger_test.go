package admission

import (
	"fmt"
	"strings"
	"testing"
)

func TestPoliciesAreBounded(t *testing.T) {
	check := NewLimitCheck(10)
	admit := func(name, spec string) string {
		return check(parse(fmt.Sprintf("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: %s}, spec: {%s}}", name, spec)).Objects[0])
	}
	peers, ports := strings.Repeat("{ipBlock: {cidr: 10.0.0.0/8, except: [10.0.0.0/9]}},", 50), strings.Repeat("{port: 1},", 50)
	if refusal := admit("full", "ingress: [{from: ["+peers+"], ports: ["+ports+"]}]"); refusal != "" {
		t.Errorf("the most that fits: %s", refusal)
	}
	if refusal := admit("more", ""); !strings.Contains(refusal, "5001 pairs of a peer and a port in NetworkPolicies, and the limit is 5000") {
		t.Errorf("one more: %q", refusal)
	}
}
