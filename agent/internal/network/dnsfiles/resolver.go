package dnsfiles

import (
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

// WriteResolver writes the pod's resolv.conf, unless the runtime's own will
// do. The file is named by its content, so other versions of the pod keep theirs.
func WriteResolver(podDir string, pod *corev1.Pod, runtimeNameserver string) (mount container.Mount, needed bool, err error) {
	if pod.Spec.DNSPolicy != corev1.DNSNone && pod.Spec.DNSConfig == nil && thisMachine.servesAsItIs(pod, runtimeNameserver) {
		return container.Mount{}, false, nil
	}
	content, err := thisMachine.resolver(pod, runtimeNameserver)
	digest := sha256.Sum256([]byte(content))
	path := filepath.Join(podDir, fmt.Sprintf("resolv.%x.conf", digest[:8]))
	if err == nil {
		err = overwrite(path, content)
	}
	if err != nil {
		return container.Mount{}, true, fmt.Errorf("cannot write the pod's resolv.conf: %w", err)
	}
	return container.Mount{HostPath: path, ContainerPath: resolverPath}, true, nil
}

// servesAsItIs is false if a runtime with no resolver would copy in an address
// that only the host reaches, such as systemd-resolved's.
func (m machine) servesAsItIs(pod *corev1.Pod, runtimeNameserver string) bool {
	if runtimeNameserver != "" || pod.Spec.HostNetwork {
		return true
	}
	config, _ := m.parse(resolverPath)
	return !slices.ContainsFunc(config.nameservers, hostOnly)
}

func (m machine) resolver(pod *corev1.Pod, runtimeNameserver string) (string, error) {
	var config resolver
	if pod.Spec.DNSPolicy != corev1.DNSNone {
		var err error
		if config, err = m.inherited(pod.Spec.HostNetwork, runtimeNameserver); err != nil {
			return "", err
		}
	}
	if extra := pod.Spec.DNSConfig; extra != nil {
		config.nameservers = append(config.nameservers, extra.Nameservers...)
		config.searches = append(config.searches, extra.Searches...)
		for _, option := range extra.Options {
			if option.Value != nil && *option.Value != "" {
				option.Name += ":" + *option.Value
			}
			config.setOption(option.Name)
		}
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
func (m machine) inherited(hostNetwork bool, runtimeNameserver string) (resolver, error) {
	config, err := m.parse(resolverPath)
	switch {
	case err != nil:
		return resolver{}, err
	case runtimeNameserver != "":
		config.nameservers = []string{runtimeNameserver}
	case !hostNetwork:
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
