package images

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
)

func FuzzLoginsGoToTheirRegistryAlone(f *testing.F) {
	f.Add("https://registry.test/v2/", "user", "pass:word")
	f.Add("registry.test.other", "", "")
	f.Fuzz(func(t *testing.T, key, user, password string) {
		user = strings.ReplaceAll(user, ":", "")
		logins := func(key string) []container.Login {
			auth := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
			config, _ := json.Marshal(map[string]map[string]map[string]string{"auths": {key: {"auth": auth}}})
			return Logins(&corev1.Secret{Data: map[string][]byte{corev1.DockerConfigJsonKey: config}}, "registry.test/team/app:1")
		}
		if got := logins("registry.test"); !slices.Equal(got, []container.Login{{Username: user, Password: password}}) {
			t.Errorf("got %q", got)
		}
		if len(logins(key)) > 0 && !strings.Contains(key, "registry.test") && !strings.Contains(key, "*") {
			t.Errorf("the login for %q goes to another registry", key)
		}
	})
}
