package dnsfiles

import (
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func machineWith(t *testing.T, files map[string]string) machine {
	root := t.TempDir()
	for path, content := range files {
		must(t, os.MkdirAll(filepath.Dir(root+path), 0o700))
		must(t, os.WriteFile(root+path, []byte(content), 0o600))
	}
	return machine(root)
}

func TestHosts(t *testing.T) {
	host := machineWith(t, map[string]string{hostsPath: "192.0.2.1 box"})
	aliases := []corev1.HostAlias{{IP: "192.0.2.9", Hostnames: []string{"a", "b"}}, {IP: "192.0.2.8"}}
	for _, test := range []struct {
		spec corev1.PodSpec
		want string
	}{
		{corev1.PodSpec{HostAliases: aliases}, loopback + "10.0.0.2\tweb\n192.0.2.9\ta\tb\n"},
		{corev1.PodSpec{HostAliases: aliases, HostNetwork: true}, "192.0.2.1 box\n192.0.2.9\ta\tb\n"},
		{corev1.PodSpec{Subdomain: "all"}, loopback + "10.0.0.2\tweb.all.shop.svc.cluster.local\tweb\n"},
	} {
		pod := &corev1.Pod{Spec: test.spec}
		pod.Namespace = "shop"
		if got, err := host.hosts(pod, "web", "10.0.0.2", nil); err != nil || got != header+test.want {
			t.Errorf("got %q, %v; want %q", got, err, test.want)
		}
	}
	if got, err := host.hosts(&corev1.Pod{}, "web\n192.0.2.7 other", "10.0.0.2", nil); err == nil {
		t.Errorf("a name made a line of its own: %q", got)
	}
}

func TestHostsChangeInPlace(t *testing.T) {
	dir := t.TempDir() + "/pod"
	mount, err := WriteHosts(dir, &corev1.Pod{}, "a-long-name", "10.0.0.100", nil)
	must(t, err)
	file, err := os.Open(mount.HostPath)
	must(t, err)
	defer file.Close()
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			if _, err := WriteHosts(dir, &corev1.Pod{}, "web", "10.0.0.2", nil); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if content, _ := io.ReadAll(file); string(content) != header+loopback+"10.0.0.2\tweb\n" {
		t.Errorf("the mounted file holds %q", content)
	}
}

func TestResolver(t *testing.T) {
	const stub = "nameserver 127.0.0.53 # stub\nsearch old\nsearch lan. .\n;options no\noptions ndots:1 edns0\n"
	extra := &corev1.PodDNSConfig{
		Nameservers: []string{"192.0.2.1"},
		Searches:    []string{"lan", "x"},
		Options:     []corev1.PodDNSConfigOption{{Name: "ndots", Value: new("2")}, {Name: "rotate"}},
	}
	const merged = "search lan x\noptions edns0 ndots:2 rotate\n"
	for _, test := range []struct {
		name, own, runtime, want string
		spec                     corev1.PodSpec
	}{
		{"None", stub, "127.0.0.11", "192.0.2.1\nsearch lan x\noptions ndots:2 rotate\n", corev1.PodSpec{DNSPolicy: corev1.DNSNone}},
		{"the runtime's", stub, "127.0.0.11", "127.0.0.11\nnameserver 192.0.2.1\n" + merged, corev1.PodSpec{}},
		{"the host's network", stub, "", "127.0.0.53\nnameserver 192.0.2.1\n" + merged, corev1.PodSpec{HostNetwork: true}},
		{"behind the stub", stub, "", "192.0.2.53\nnameserver 192.0.2.1\n" + merged, corev1.PodSpec{}},
		{
			"too many", stub + "nameserver 192.0.2.4\nnameserver 192.0.2.4\nnameserver 192.0.2.5\nnameserver 192.0.2.6", "",
			"192.0.2.4\nnameserver 192.0.2.5\nnameserver 192.0.2.6\n" + merged, corev1.PodSpec{},
		},
	} {
		host := machineWith(t, map[string]string{resolverPath: test.own, upstreamPath: "nameserver 192.0.2.53\nnameserver fe80::1%2"})
		test.spec.DNSConfig = extra
		if got, err := host.resolver(&corev1.Pod{Spec: test.spec}, Resolvers{Runtime: test.runtime}); err != nil || got != "nameserver "+test.want {
			t.Errorf("%s: got %q, %v; want %q", test.name, got, err, test.want)
		}
	}
}

func TestSearchListIsBounded(t *testing.T) {
	for length, want := range map[int]int{1: 32, 200: 10} {
		config := &corev1.PodDNSConfig{}
		for i := range 40 {
			config.Searches = append(config.Searches, strings.Repeat("x", length)+strconv.Itoa(i))
		}
		got, err := machineWith(t, nil).resolver(&corev1.Pod{Spec: corev1.PodSpec{DNSConfig: config}}, Resolvers{})
		if err != nil || strings.Count(got, " ") != want {
			t.Errorf("got %q, %v; want %d domains", got, err, want)
		}
	}
}

func TestLoopbackResolverIsNotLeftToTheRuntime(t *testing.T) {
	stub := machineWith(t, map[string]string{resolverPath: "nameserver 127.0.0.53"})
	plain := machineWith(t, map[string]string{resolverPath: "nameserver 192.0.2.53"})
	pod, onHost := &corev1.Pod{}, &corev1.Pod{Spec: corev1.PodSpec{HostNetwork: true}}
	none, docker := Resolvers{}, Resolvers{Runtime: "127.0.0.11"}
	got := [...]bool{stub.servesAsItIs(pod, none), stub.servesAsItIs(pod, docker), plain.servesAsItIs(onHost, none), plain.servesAsItIs(pod, none)}
	if got != [...]bool{false, true, false, true} {
		t.Errorf("got %v", got)
	}
}

func TestEachResolverHasItsOwnFile(t *testing.T) {
	dir := t.TempDir()
	if _, needed, err := WriteResolver(dir, &corev1.Pod{}, Resolvers{Runtime: "127.0.0.11"}); needed || err != nil {
		t.Errorf("without a dnsConfig: %v, %v", needed, err)
	}
	write := func(nameserver string) string {
		spec := corev1.PodSpec{DNSPolicy: corev1.DNSNone, DNSConfig: &corev1.PodDNSConfig{Nameservers: []string{nameserver}}}
		mount, needed, err := WriteResolver(dir, &corev1.Pod{Spec: spec}, Resolvers{})
		if !needed || err != nil || mount.ContainerPath != "/etc/resolv.conf" {
			t.Fatalf("got %v, %v, %v", mount, needed, err)
		}
		return mount.HostPath
	}
	running := write("192.0.2.1")
	must(t, os.Truncate(running, 0))
	write("192.0.2.1")
	write("192.0.2.2")
	if content, _ := os.ReadFile(running); string(content) != "nameserver 192.0.2.1\n" {
		t.Errorf("it holds %q", content)
	}
}

var cluster = Resolvers{Cluster: netip.MustParseAddr("10.88.0.1"), Runtime: "127.0.0.11"}

func TestPoliciesWithTheClustersServer(t *testing.T) {
	const (
		rest  = "search lan\noptions edns0\n"
		stub  = "nameserver 127.0.0.53\n" + rest
		plain = "nameserver 192.0.2.53\n" + rest
		first = "nameserver 10.88.0.1\nsearch shop.svc.cluster.local svc.cluster.local cluster.local lan\noptions ndots:"
	)
	ndots := &corev1.PodDNSConfig{Options: []corev1.PodDNSConfigOption{{Name: "ndots", Value: new("2")}}}
	for _, test := range []struct {
		spec      corev1.PodSpec
		own, want string
		uses      bool
	}{
		{corev1.PodSpec{}, plain, first + "5\n", true},
		{corev1.PodSpec{DNSPolicy: corev1.DNSClusterFirst, DNSConfig: ndots}, stub, first + "2\n", true},
		{corev1.PodSpec{DNSPolicy: corev1.DNSClusterFirstWithHostNet, HostNetwork: true}, stub, first + "5\n", true},
		{corev1.PodSpec{DNSPolicy: corev1.DNSClusterFirst, HostNetwork: true}, stub, stub, false},
		{corev1.PodSpec{DNSPolicy: corev1.DNSDefault}, "nameserver ::1\n" + plain, plain, false},
		{corev1.PodSpec{DNSPolicy: corev1.DNSDefault}, stub, "nameserver 10.88.0.1\n" + rest, false},
		{corev1.PodSpec{DNSPolicy: corev1.DNSDefault}, "", "nameserver 10.88.0.1\n", false},
		{corev1.PodSpec{DNSPolicy: corev1.DNSNone, DNSConfig: ndots}, plain, "options ndots:2\n", false},
	} {
		pod := &corev1.Pod{Spec: test.spec}
		pod.Namespace = "shop"
		mount, _, err := machineWith(t, map[string]string{resolverPath: test.own}).writeResolver(t.TempDir(), pod, cluster)
		must(t, err)
		if got, _ := os.ReadFile(mount.HostPath); string(got) != test.want || UsesCluster(pod) != test.uses {
			t.Errorf("%q, host's network %t: got %q, %t; want %q", test.spec.DNSPolicy, test.spec.HostNetwork, got, UsesCluster(pod), test.want)
		}
	}
}

func TestResolverFollowsTheHostInPlace(t *testing.T) {
	host := machineWith(t, map[string]string{"/etc/hosts": "", "/run/a": "nameserver 192.0.2.1\n", "/run/b": "nameserver 192.0.2.2\n"})
	root, dir, pod := string(host), t.TempDir(), &corev1.Pod{Spec: corev1.PodSpec{HostNetwork: true}}
	missing := host.stamp()
	must(t, os.Symlink("../run/a", root+resolverPath))
	before := host.stamp()
	mount, _, err := host.writeResolver(dir, pod, Resolvers{})
	must(t, err)
	mounted, err := os.Open(mount.HostPath)
	must(t, err)
	defer mounted.Close()
	if before == missing || before != host.stamp() {
		t.Errorf("stamps: %v without a file, then %v and %v", missing, before, host.stamp())
	}
	must(t, os.Rename(root+"/run/b", root+"/run/a"))
	if host.stamp() == before {
		t.Error("the stamp did not change")
	}
	_, _, err = host.writeResolver(dir, pod, cluster)
	must(t, err)
	if content, _ := io.ReadAll(mounted); string(content) != "nameserver 192.0.2.2\n" {
		t.Errorf("the mounted file holds %q", content)
	}
}

func TestHostUpstreams(t *testing.T) {
	for own, want := range map[string]string{
		"nameserver bad": "[127.0.0.1:53]",
		"nameserver 127.0.0.53\nnameserver fe80::1%eth0\nnameserver 127.0.0.53\nnameserver 192.0.2.1": "[127.0.0.53:53 [fe80::1%eth0]:53 192.0.2.1:53]",
	} {
		if got := fmt.Sprint(machineWith(t, map[string]string{resolverPath: own}).upstreams()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
