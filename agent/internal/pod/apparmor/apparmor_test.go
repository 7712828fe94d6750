package apparmor

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestCheck(t *testing.T) {
	const list = "web (enforce)\nmy (own) app (complain)\n"
	for _, test := range []struct{ flag, loaded, profile, want string }{
		{"", "", "web", "not enabled"},
		{"N\n", list, "web", "not enabled"},
		{"Y\n", list, "web", ""},
		{"Y\n", list, "my (own) app", ""},
		{"Y\n", list, "my", "not loaded"},
		{"Y\n", "", "unlisted", ""},
	} {
		sys := fstest.MapFS{}
		for path, content := range map[string]string{"module/apparmor/parameters/enabled": test.flag, "kernel/security/apparmor/profiles": test.loaded} {
			if content != "" {
				sys[path] = &fstest.MapFile{Data: []byte(content)}
			}
		}
		if err := (Kernel{sys}).Check(test.profile); (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: %v", test, err)
		}
	}
}
