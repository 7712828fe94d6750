package dnsfiles

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	corev1 "k8s.io/api/core/v1"
)

// A pod on the host's network that adds nothing must get the host's settings.
func FuzzResolverRoundTrip(f *testing.F) {
	f.Add("# c\nnameserver 10.0.0.1 ; c\ndomain a\nsearch b. . c b\noptions ndots:1 rotate ndots:2\r\n")
	host := machine(f.TempDir())
	path := filepath.Join(string(host), resolverPath)
	pod := &corev1.Pod{Spec: corev1.PodSpec{HostNetwork: true}}
	f.Fuzz(func(t *testing.T, content string) {
		rewrite := func(content string) (string, error) {
			if err := overwrite(path, content); err != nil {
				t.Fatal(err)
			}
			return host.resolver(pod, Resolvers{})
		}
		first, err := rewrite(content)
		if err != nil {
			if !strings.ContainsFunc(content, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }) {
				t.Fatal(err)
			}
			return
		}
		if second, err := rewrite(first); err != nil || second != first || strings.Count("\n"+first, "\nnameserver ") > mostNameservers {
			t.Fatalf("%q reads back as %q: %v", first, second, err)
		}
	})
}
