package early

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func FuzzMadeUpNamesAreValid(f *testing.F) {
	f.Add("My Pod.v2.yaml", "host:5000/team/app_1:2@sha256:0", "app-1")
	f.Add(strings.Repeat("é.a", 40), "", "container")
	f.Fuzz(func(t *testing.T, file, image, given string) {
		if name := NameFromFile(file); len(validation.IsDNS1123Subdomain(strings.ToLower(name))) > 0 || len(name) > 63 {
			t.Errorf("the file %q gives the name %q", file, name)
		}
		containers := []corev1.Container{{Image: image}, {Name: given}, {Image: image}, {Image: given}}
		nameContainers(containers)
		seen := map[string]bool{}
		for _, c := range containers {
			if seen[c.Name] || c.Name != given && len(validation.IsDNS1123Label(strings.ToLower(c.Name))) > 0 {
				t.Errorf("the name %q is invalid or repeated in %v", c.Name, containers)
			}
			seen[c.Name] = true
		}
	})
}
