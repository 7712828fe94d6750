package dnsfiles

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
)

const (
	resolverPath = "/etc/resolv.conf"
	// upstreamPath names the servers behind systemd-resolved's loopback address.
	upstreamPath = "/run/systemd/resolve/resolv.conf"

	// Kubernetes' limits, beyond which entries are dropped.
	mostNameservers   = 3
	mostSearches      = 32
	longestSearchList = 2048
)

type resolver struct{ nameservers, searches, options []string }

// Resolvers are the name servers that a pod can be given beside the host's.
type Resolvers struct {
	// Cluster is the agent's DNS server. It is invalid for a pod that cannot use it.
	Cluster netip.Addr
	// Runtime is the resolver that the runtime runs for the pod, if it has one.
	Runtime string
}

// UsesCluster reports whether the pod's policy asks for the cluster's resolver.
func UsesCluster(pod *corev1.Pod) bool {
	policy := cmp.Or(pod.Spec.DNSPolicy, corev1.DNSClusterFirst)
	return policy == corev1.DNSClusterFirstWithHostNet || policy == corev1.DNSClusterFirst && !pod.Spec.HostNetwork
}

// WriteResolver writes the pod's resolv.conf, unless the runtime's own will do. The file is
// named by what the pod declares: other versions of the pod keep theirs, and a call after
// the host's file has changed rewrites the one that the containers have mounted.
func WriteResolver(podDir string, pod *corev1.Pod, resolvers Resolvers) (mount container.Mount, needed bool, err error) {
	return thisMachine.writeResolver(podDir, pod, resolvers)
}

func (m machine) writeResolver(podDir string, pod *corev1.Pod, resolvers Resolvers) (mount container.Mount, needed bool, err error) {
	if pod.Spec.DNSPolicy != corev1.DNSNone && pod.Spec.DNSConfig == nil && m.servesAsItIs(pod, resolvers) {
		return container.Mount{}, false, nil
	}
	path := filepath.Join(podDir, resolverName(pod))
	content, err := m.resolver(pod, resolvers)
	if err == nil {
		err = overwrite(path, content)
	}
	if err != nil {
		return container.Mount{}, true, fmt.Errorf("cannot write the pod's resolv.conf: %w", err)
	}
	return container.Mount{HostPath: path, ContainerPath: resolverPath}, true, nil
}

// resolverName must stay the same from release to release, since running containers have the file mounted.
func resolverName(pod *corev1.Pod) string {
	extra := declared(pod)
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %t %q %q %q",
		cmp.Or(pod.Spec.DNSPolicy, corev1.DNSClusterFirst), pod.Spec.HostNetwork, extra.nameservers, extra.searches, extra.options))
	return fmt.Sprintf("resolv.%x.conf", digest[:8])
}

// declared is the pod's dnsConfig.
func declared(pod *corev1.Pod) resolver {
	extra := pod.Spec.DNSConfig
	if extra == nil {
		return resolver{}
	}
	config := resolver{nameservers: extra.Nameservers, searches: extra.Searches}
	for _, option := range extra.Options {
		if option.Value != nil && *option.Value != "" {
			option.Name += ":" + *option.Value
		}
		config.setOption(option.Name)
	}
	return config
}

// servesAsItIs is false if a runtime with no resolver would copy in an address
// that only the host reaches, such as systemd-resolved's. On the host's network,
// the runtime's copy would not follow the host.
func (m machine) servesAsItIs(pod *corev1.Pod, resolvers Resolvers) bool {
	if resolvers.Cluster.IsValid() || pod.Spec.HostNetwork {
		return false
	}
	if resolvers.Runtime != "" {
		return true
	}
	config, _ := m.parse(resolverPath)
	return !slices.ContainsFunc(config.nameservers, hostOnly)
}

func (m machine) resolver(pod *corev1.Pod, resolvers Resolvers) (string, error) {
	var config resolver
	if pod.Spec.DNSPolicy != corev1.DNSNone {
		var err error
		if config, err = m.inherited(pod, resolvers); err != nil {
			return "", err
		}
	}
	extra := declared(pod)
	config.nameservers = append(config.nameservers, extra.nameservers...)
	config.searches = append(config.searches, extra.searches...)
	for _, option := range extra.options {
		config.setOption(option)
	}
	searches := firstDistinct(config.searches, mostSearches)
	for len(strings.Join(searches, " ")) > longestSearchList {
		searches = searches[:len(searches)-1]
	}
	var text lines
	for _, nameserver := range firstDistinct(config.nameservers, mostNameservers) {
		text.add(" ", "nameserver", nameserver)
	}
	text.add(" ", "search", searches...)
	text.add(" ", "options", config.options...)
	return text.text, text.err
}

// inherited is what the pod would have without a dnsConfig.
func (m machine) inherited(pod *corev1.Pod, resolvers Resolvers) (resolver, error) {
	config, err := m.parse(resolverPath)
	switch {
	case err != nil:
		return resolver{}, err
	case resolvers.Cluster.IsValid() && UsesCluster(pod):
		config.nameservers, config.options = []string{resolvers.Cluster.String()}, []string{"ndots:5"}
		config.searches = append([]string{pod.Namespace + ".svc.cluster.local", "svc.cluster.local", "cluster.local"}, config.searches...)
	case pod.Spec.HostNetwork:
	case resolvers.Cluster.IsValid():
		// The cluster's server passes queries on to what only the host reaches.
		if config.nameservers = slices.DeleteFunc(config.nameservers, hostOnly); len(config.nameservers) == 0 {
			config.nameservers = []string{resolvers.Cluster.String()}
		}
	case resolvers.Runtime != "":
		config.nameservers = []string{resolvers.Runtime}
	default:
		if config.nameservers = slices.DeleteFunc(config.nameservers, hostOnly); len(config.nameservers) == 0 {
			var upstream resolver
			upstream, err = m.parse(upstreamPath)
			config.nameservers = slices.DeleteFunc(upstream.nameservers, hostOnly)
		}
	}
	return config, err
}

// hostOnly reports whether an address means nothing in another network namespace.
func hostOnly(nameserver string) bool {
	address, err := netip.ParseAddr(nameserver)
	return err != nil || address.IsLoopback() || address.IsUnspecified() || address.Zone() != ""
}

func (m machine) parse(path string) (resolver, error) {
	content, err := m.read(path)
	var config resolver
	for line := range strings.Lines(content) {
		if comment := strings.IndexAny(line, "#;"); comment >= 0 {
			line = line[:comment]
		}
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		switch words[0] {
		case "nameserver":
			config.nameservers = append(config.nameservers, words[1])
		case "search", "domain":
			// The last such line is the one that counts.
			config.searches = nil
			for _, domain := range words[1:] {
				if domain = strings.TrimRight(domain, "."); domain != "" {
					config.searches = append(config.searches, domain)
				}
			}
		case "options":
			for _, option := range words[1:] {
				config.setOption(option)
			}
		}
	}
	return config, err
}

// setOption takes "name" or "name:value", and replaces an option of that name.
func (r *resolver) setOption(option string) {
	name, _, _ := strings.Cut(option, ":")
	r.options = append(slices.DeleteFunc(r.options, func(old string) bool {
		return old == name || strings.HasPrefix(old, name+":")
	}), option)
}

func firstDistinct(values []string, most int) []string {
	var kept []string
	for _, value := range values {
		if len(kept) < most && !slices.Contains(kept, value) {
			kept = append(kept, value)
		}
	}
	return kept
}
