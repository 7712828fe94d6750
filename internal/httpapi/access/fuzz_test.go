package access

import (
	"crypto/sha256"
	"strings"
	"testing"
)

func FuzzOnlyTheTokenIsAccepted(f *testing.F) {
	const secret = "NOT-A-REAL-ADMIN-TOKEN"
	for _, header := range []string{"Bearer " + secret, "bearer   " + secret + " ", "Basic " + secret, "Bearer ", "Bearer " + secret + "x"} {
		f.Add(header)
	}
	known := tokens{admin: token{digest: sha256.Sum256([]byte(secret))}}
	f.Fuzz(func(t *testing.T, header string) {
		words := strings.Fields(header)
		right := len(words) == 2 && strings.EqualFold(words[0], "Bearer") && words[1] == secret
		if _, ok := known.bearer([]string{header}); ok && !right || !ok && right && strings.HasPrefix(header, words[0]+" ") {
			t.Fatalf("accepted: %t", ok)
		}
	})
}

func FuzzContainerCgroupIsFound(f *testing.F) {
	f.Add("/system.slice/docker-", ".scope/init")
	f.Fuzz(func(t *testing.T, before, after string) {
		path := strings.ReplaceAll("/"+before+strings.Repeat("0a", containerIDLength/2)+after, "\n", "")
		file := "1:cpu:/\n0::" + path + "\n"
		if got := unifiedPath(file); got != path {
			t.Errorf("got %q, want %q", got, path)
		}
		if !inOtherContainer(file, "0::/init.scope\n") || inOtherContainer(file, file) {
			t.Errorf("%q is taken for the host's cgroup, or for another than itself", path)
		}
	})
}
