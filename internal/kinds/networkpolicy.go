package kinds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/internal/kinds/defaults"
	"podagent/internal/kinds/validate"
	"podagent/internal/parse/report"
)

var NetworkPolicy = define(Kind{
	GroupVersionKind: networkingv1.SchemeGroupVersion.WithKind("NetworkPolicy"),
	Plural:           "networkpolicies",
	ShortNames:       []string{"netpol"},
	Columns:          "Name,Pod-Selector,Age",
	Rules: validate.Rules{
		"NetworkPolicySpec":        {validate.Works("podSelector policyTypes ingress egress")},
		"NetworkPolicyIngressRule": {validate.Works("from ports")},
		"NetworkPolicyEgressRule":  {validate.Works("to ports")},
		"NetworkPolicyPeer":        {validate.Works("podSelector namespaceSelector ipBlock")},
		"IPBlock":                  {validate.Works("cidr except")},
		"NetworkPolicyPort":        {validate.Works("protocol port endPort")},
	},
}, funcs[*networkingv1.NetworkPolicy]{
	setDefaults: defaultNetworkPolicy,
	check:       checkNetworkPolicy,
	parts:       networkPolicyParts,
	cells: func(p *networkingv1.NetworkPolicy) []string {
		return []string{p.Name, metav1.FormatLabelSelector(&p.Spec.PodSelector), ageOf(p.CreationTimestamp)}
	},
})

// policyRule is a rule of either direction, with the paths of its two lists.
type policyRule struct {
	peers            []networkingv1.NetworkPolicyPeer
	ports            []networkingv1.NetworkPolicyPort
	peersAt, portsAt *report.Path
}

func rulesOf(policy *networkingv1.NetworkPolicy) (rules []policyRule) {
	for i, rule := range policy.Spec.Ingress {
		at := report.At("spec", "ingress").Index(i)
		rules = append(rules, policyRule{rule.From, rule.Ports, at.Key("from"), at.Key("ports")})
	}
	for i, rule := range policy.Spec.Egress {
		at := report.At("spec", "egress").Index(i)
		rules = append(rules, policyRule{rule.To, rule.Ports, at.Key("to"), at.Key("ports")})
	}
	return rules
}

// countPeers counts each exception as one more, since it splits its block.
func (r policyRule) countPeers() int {
	count := len(r.peers)
	for _, peer := range r.peers {
		if peer.IPBlock != nil {
			count += len(peer.IPBlock.Except)
		}
	}
	return count
}

// CountPolicyPairs returns how many pairs of a peer and a port an object lists. A policy has at least one.
func CountPolicyPairs(object metav1.Object) (count int) {
	policy, isPolicy := object.(*networkingv1.NetworkPolicy)
	if !isPolicy {
		return 0
	}
	for _, rule := range rulesOf(policy) {
		count += max(rule.countPeers(), 1) * max(len(rule.ports), 1)
	}
	return max(count, 1)
}

func defaultNetworkPolicy(policy *networkingv1.NetworkPolicy) {
	if spec := &policy.Spec; len(spec.PolicyTypes) == 0 {
		if spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}; len(spec.Egress) > 0 {
			spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		}
	}
	for _, rule := range rulesOf(policy) {
		for i := range rule.ports {
			defaults.Fill(&rule.ports[i].Protocol, corev1.ProtocolTCP)
		}
	}
}

func checkNetworkPolicy(policy *networkingv1.NetworkPolicy, v *validate.Validator) {
	spec, path := &policy.Spec, report.At("spec")
	v.Metadata(policy)
	v.LabelSelector(path.Key("podSelector"), &spec.PodSelector)
	if len(spec.PolicyTypes) > 2 {
		v.Errorf(path.Key("policyTypes"), "must list at most Ingress and Egress")
	}
	for i, policyType := range spec.PolicyTypes {
		validate.OneOf(v, path.Key("policyTypes").Index(i), policyType, networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress)
	}
	if len(spec.Ingress) > 0 && !slices.Contains(spec.PolicyTypes, networkingv1.PolicyTypeIngress) {
		v.Warnf(path.Key("ingress"), "has no effect without Ingress in policyTypes")
	}
	if len(spec.Egress) > 0 && !slices.Contains(spec.PolicyTypes, networkingv1.PolicyTypeEgress) {
		v.Warnf(path.Key("egress"), "has no effect without Egress in policyTypes")
	}
	for _, rule := range rulesOf(policy) {
		for i, peer := range rule.peers {
			checkPeer(v, rule.peersAt.Index(i), peer)
		}
		for i, port := range rule.ports {
			checkPolicyPort(v, rule.portsAt.Index(i), port)
		}
	}
	v.Support(policy)
}

func checkPeer(v *validate.Validator, path *report.Path, peer networkingv1.NetworkPolicyPeer) {
	v.LabelSelector(path.Key("podSelector"), peer.PodSelector)
	v.LabelSelector(path.Key("namespaceSelector"), peer.NamespaceSelector)
	switch selects := peer.PodSelector != nil || peer.NamespaceSelector != nil; {
	case peer.IPBlock == nil && !selects:
		v.Errorf(path, "must have a podSelector, a namespaceSelector or an ipBlock; the selector {} matches all")
	case peer.IPBlock != nil && selects:
		v.Errorf(path.Key("ipBlock"), `cannot be combined with a selector; give it a "-" of its own`)
	case peer.IPBlock != nil:
		checkIPBlock(v, path.Key("ipBlock"), peer.IPBlock)
	}
}

func checkIPBlock(v *validate.Validator, path *report.Path, block *networkingv1.IPBlock) {
	whole := v.CIDR(path.Key("cidr"), block.CIDR)
	for i, text := range block.Except {
		at := path.Key("except").Index(i)
		if hole := v.CIDR(at, text); hole.IsValid() && whole.IsValid() && (!whole.Contains(hole.Addr()) || hole.Bits() <= whole.Bits()) {
			v.Errorf(at, "must be a smaller range within %s", whole)
		}
	}
	if whole.Addr().Is6() && (whole.Bits() > 0 || len(block.Except) > 0) {
		v.Warnf(path.Key("cidr"), "matches nothing: pods have only IPv4, and IPv6 clients can only be admitted all together, by ::/0")
	}
}

func checkPolicyPort(v *validate.Validator, path *report.Path, port networkingv1.NetworkPolicyPort) {
	validate.OneOf(v, path.Key("protocol"), *port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)
	numbered := port.Port != nil && port.Port.Type == intstr.Int
	if numbered {
		v.PortNumber(path.Key("port"), port.Port.IntVal)
	} else if port.Port != nil {
		v.CheckName(path.Key("port"), port.Port.StrVal, validate.PortName)
	}
	switch {
	case port.EndPort == nil:
	case !numbered:
		v.Errorf(path.Key("endPort"), "needs a port that is a number")
	case *port.EndPort < port.Port.IntVal:
		v.Errorf(path.Key("endPort"), "must not be below port, which is %d", port.Port.IntVal)
	default:
		v.PortNumber(path.Key("endPort"), *port.EndPort)
	}
}

// networkPolicyParts only numbers them. A rule that is cut short of its peers or ports would allow all.
func networkPolicyParts(policy *networkingv1.NetworkPolicy) []string {
	rules := rulesOf(policy)
	var peers, ports int
	for _, rule := range rules {
		peers, ports = peers+rule.countPeers(), ports+len(rule.ports)
	}
	return slices.Concat(numbered("type", len(policy.Spec.PolicyTypes)), numbered("rule", len(rules)), numbered("peer", peers), numbered("port", ports))
}
