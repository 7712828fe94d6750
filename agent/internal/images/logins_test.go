package images

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestLoginsGoOnlyToTheirRegistry(t *testing.T) {
	for _, test := range []struct {
		key, image string
		want       bool
	}{
		{"a.test", "a.test/app", true},
		{"https://a.test/v2/", "a.test/app", true},
		{"https://index.docker.io/v1/", "team/app", true},
		{"*.a.test", "eu.a.test/app", true},
		{"a.test:5000/team", "a.test:5000/team/app:1", true},
		{"a.test", "app", false},
		{"a.test", "a.test.evil.test/app", false},
		{"a.test", "a.test:5000/app", false},
		{"*.test", "eu.a.test/app", false},
		{"a.*", "a.test:5000/app", false},
		{"a.test/team", "a.test/teammate/app", false},
	} {
		entry := fmt.Sprintf(`{%q: {"auth": "bWU6YTpi"}}`, test.key)
		for key, content := range map[string]string{corev1.DockerConfigJsonKey: `{"auths": ` + entry + `}`, corev1.DockerConfigKey: entry} {
			got := fmt.Sprint(Logins(&corev1.Secret{Data: map[string][]byte{key: []byte(content)}}, test.image))
			if want := map[bool]string{true: "[{me a:b}]", false: "[]"}[test.want]; got != want {
				t.Errorf("%s in %s for %s: got %s, want %s", test.key, key, test.image, got, want)
			}
		}
	}
}
