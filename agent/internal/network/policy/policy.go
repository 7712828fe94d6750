// Package policy turns NetworkPolicies into the addresses and ports that each pod may talk with. It does no I/O.
package policy

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"

	"podagent/internal/podnet"
)

// Pod is one that is off the host's network. With no IPv4 address it is left out.
type Pod struct {
	Object  *corev1.Pod
	Address netip.Addr
}

// World is all that policies depend on.
type World struct {
	// Policies are defaulted and valid.
	Policies []*networkingv1.NetworkPolicy
	// Namespaces holds the declared labels only.
	Namespaces map[string]labels.Set
	Pods       []Pod
	Subnet     podnet.Subnet
}

// Compile returns the isolations by address, ingress first. They share slices, so none may be changed.
func Compile(world World) []podnet.Isolation {
	if len(world.Policies) == 0 {
		return nil
	}
	c := newCompiler(world)
	policies := slices.SortedFunc(slices.Values(world.Policies), func(a, b *networkingv1.NetworkPolicy) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, policy := range policies {
		c.apply(policy)
	}
	var isolations []podnet.Isolation
	for _, pod := range c.pods {
		for _, isolation := range []podnet.Isolation{pod.ingress, pod.egress} {
			if isolation.Address.IsValid() {
				isolations = append(isolations, isolation)
			}
		}
	}
	return isolations
}

// Selects reports whether a policy applies to a pod. None applies on the host's network.
func Selects(policy *networkingv1.NetworkPolicy, pod *corev1.Pod) bool {
	return policy.Namespace == pod.Namespace && !pod.Spec.HostNetwork && selectorOf(&policy.Spec.PodSelector).matches(pod.Labels)
}

// member is a pod with what has been decided for it. An isolation has an address once a policy asks for it.
type member struct {
	Pod
	ingress, egress podnet.Isolation
}

type namespace struct {
	labels labels.Set
	pods   []*member
}

type compiler struct {
	subnet podnet.Subnet
	// pods is sorted by address. The DNS server is one, but no policy isolates it.
	pods       []*member
	dns        *member
	namespaces map[string]*namespace
}

var dnsServer = func() *corev1.Pod {
	pod := &corev1.Pod{}
	pod.Namespace, pod.Labels = "kube-system", labels.Set{"k8s-app": "kube-dns"}
	pod.Spec.Containers = []corev1.Container{{Ports: []corev1.ContainerPort{
		{Name: "dns", ContainerPort: 53, Protocol: corev1.ProtocolUDP},
		{Name: "dns-tcp", ContainerPort: 53, Protocol: corev1.ProtocolTCP},
	}}}
	return pod
}()

func newCompiler(world World) *compiler {
	dns := &member{Pod: Pod{dnsServer, world.Subnet.DNS()}}
	c := &compiler{subnet: world.Subnet, pods: []*member{dns}, dns: dns, namespaces: map[string]*namespace{}}
	for _, pod := range world.Pods {
		if pod.Address.Is4() {
			c.pods = append(c.pods, &member{Pod: pod})
		}
	}
	slices.SortStableFunc(c.pods, func(a, b *member) int { return a.Address.Compare(b.Address) })
	for _, pod := range c.pods {
		name := pod.Object.Namespace
		if c.namespaces[name] == nil {
			c.namespaces[name] = &namespace{labels: labels.Merge(world.Namespaces[name], labels.Set{corev1.LabelMetadataName: name})}
		}
		c.namespaces[name].pods = append(c.namespaces[name].pods, pod)
	}
	return c
}

func (c *compiler) apply(policy *networkingv1.NetworkPolicy) {
	home := c.namespaces[policy.Namespace]
	if home == nil {
		return
	}
	selected := slices.DeleteFunc(selectorOf(&policy.Spec.PodSelector).among(home.pods), func(pod *member) bool { return pod == c.dns })
	if len(selected) == 0 {
		return
	}
	if slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) {
		c.isolateIngress(selected, home, policy.Spec.Ingress)
	}
	if slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeEgress) {
		c.isolateEgress(selected, home, policy.Spec.Egress)
	}
}

func (c *compiler) isolateIngress(selected []*member, home *namespace, rules []networkingv1.NetworkPolicyIngressRule) {
	var common []podnet.Allowance
	for _, rule := range rules {
		peers := c.peers(rule.From, home, podnet.Ingress)
		numbered, named := splitPorts(rule.Ports)
		if len(peers) == 0 {
			continue
		}
		if len(named) == 0 {
			common = append(common, podnet.Allowance{Peers: peers, Ports: numbered})
			continue
		}
		for _, pod := range selected {
			if ports := mergePorts(append(resolve(named, pod.Object), numbered...)); len(ports) > 0 {
				pod.ingress.Allowed = append(pod.ingress.Allowed, podnet.Allowance{Peers: peers, Ports: ports})
			}
		}
	}
	for _, pod := range selected {
		pod.ingress = podnet.Isolation{Address: pod.Address, Direction: podnet.Ingress, Allowed: join(pod.ingress.Allowed, common)}
	}
}

func (c *compiler) isolateEgress(selected []*member, home *namespace, rules []networkingv1.NetworkPolicyEgressRule) {
	var common []podnet.Allowance
	for _, rule := range rules {
		peers := c.peers(rule.To, home, podnet.Egress)
		numbered, named := splitPorts(rule.Ports)
		if len(peers) > 0 && (len(numbered) > 0 || len(named) == 0) {
			common = append(common, podnet.Allowance{Peers: peers, Ports: numbered})
		}
		if len(named) > 0 {
			common = append(common, c.destinations(peers, named)...)
		}
	}
	for _, pod := range selected {
		pod.egress = podnet.Isolation{Address: pod.Address, Direction: podnet.Egress, Allowed: join(pod.egress.Allowed, common)}
	}
}

// destinations allows each pod among peers the ports that it gives those names. Pods that agree share an allowance.
func (c *compiler) destinations(peers []podnet.AddressRange, named []namedPort) []podnet.Allowance {
	var allowed []podnet.Allowance
	for _, pod := range c.pods {
		for len(peers) > 0 && peers[0].Last.Less(pod.Address) {
			peers = peers[1:]
		}
		if len(peers) == 0 || !peers[0].Contains(pod.Address) {
			continue
		}
		ports := mergePorts(resolve(named, pod.Object))
		if len(ports) == 0 {
			continue
		}
		i := slices.IndexFunc(allowed, func(a podnet.Allowance) bool { return slices.Equal(a.Ports, ports) })
		if i < 0 {
			i, allowed = len(allowed), append(allowed, podnet.Allowance{Ports: ports})
		}
		allowed[i].Peers = append(allowed[i].Peers, only(pod.Address))
	}
	for i := range allowed {
		allowed[i].Peers = podnet.Merge(allowed[i].Peers)
	}
	return allowed
}

// join shares common where it can. It is clipped, so that one pod's next allowance is not another's too.
func join(own, common []podnet.Allowance) []podnet.Allowance {
	if len(own) == 0 {
		return slices.Clip(common)
	}
	return append(own, common...)
}
