package podspec

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"podagent/manifests"
)

const config = `
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {a: "$(B)", B: two}, binaryData: {blob: AAE=}}
---
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: "hunter\"2\n", pin: "123"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: binary}, data: {key: AAE=}}
`

var facts = Facts{UID: "u", NodeName: "box", PodIP: "10.0.0.2", Capacity: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi")}}

// resolve returns a pod with the given members of its spec and of its one container.
func resolve(t *testing.T, spec, container string) (*Version, *corev1.Container) {
	t.Helper()
	result := manifests.Parse([]byte(`{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {b: x, a: y}}, spec: {`+spec+
		` containers: [{name: c, image: i, `+container+`}]}}`+config), manifests.Options{})
	if len(result.Errors) > 0 {
		t.Fatal(result.Errors)
	}
	pod := result.Pods()[0]
	snapshot := NewSnapshot(pod, func(key manifests.Key) *Data {
		for _, object := range result.Objects {
			if object.Key() == key {
				return NewData(object)
			}
		}
		return nil
	}, nil)
	return NewVersion(pod, snapshot, ""), &pod.Spec.Containers[0]
}

func TestEnvironment(t *testing.T) {
	from := func(source string) string { return "env: [{name: V, valueFrom: {" + source + "}}]" }
	for container, want := range map[string]string{
		`envFrom: [{configMapRef: {name: app}}], env: [{name: B, value: "$(B)!"}, {name: C, value: "$(a)"}]`: "[{B two!} {C $(B)} {a $(B)}]",
		`envFrom: [{secretRef: {name: absent, optional: true}}]`:                                             "[]",

		from("secretKeyRef: {name: db, key: pin}"):                     "[{V 123}]",
		from("secretKeyRef: {name: db, key: no, optional: true}"):      "[]",
		from("configMapKeyRef: {name: app, key: blob}"):                `has no key "blob"`,
		from("secretKeyRef: {name: app, key: a}"):                      "secret/default/app is not declared",
		"envFrom: [{secretRef: {name: x}}, {configMapRef: {name: y}}]": "secret/default/x is not declared, configmap/default/y is not declared",
		from("secretKeyRef: {name: binary, key: key}"):                 "NUL byte",
		from(`fieldRef: {fieldPath: "metadata.labels['a']"}`):          "[{V y}]",
		from(`fieldRef: {fieldPath: "metadata.annotations['a']"}`):     "[{V }]",
		from("fieldRef: {fieldPath: metadata.uid}"):                    "[{V u}]",
		from("fieldRef: {fieldPath: status.podIP}"):                    "[{V 10.0.0.2}]",

		from("resourceFieldRef: {resource: limits.memory, divisor: 1Mi}"):                                   "[{V 1024}]",
		from("resourceFieldRef: {resource: requests.memory}"):                                               "[{V 0}]",
		from("resourceFieldRef: {resource: limits.cpu}") + ", resources: {limits: {cpu: 1100m}}":            "[{V 2}]",
		from("resourceFieldRef: {resource: requests.cpu, divisor: 1m}") + ", resources: {limits: {cpu: 1}}": "[{V 1000}]",
	} {
		version, spec := resolve(t, "", container)
		got, err := version.RunConfig(spec, facts)
		if (err == nil && fmt.Sprint(got.Env) != want) || (err != nil && !strings.Contains(version.Missing.Error(), want)) {
			t.Errorf("%s: %v, %v; want %s", container, got.Env, err, want)
		}
	}
}

func TestFiles(t *testing.T) {
	for source, want := range map[string]string{
		"configMap: {name: app, defaultMode: 0440}":                            `B 440 "two", a 440 "$(B)", blob 440 "\x00\x01"`,
		"secret: {secretName: db, items: [{key: pin, path: x/y, mode: 0400}]}": `x/y 400 "123"`,
		"secret: {secretName: absent, optional: true}":                         "",
		`projected: {sources: [{downwardAPI: {items: [{path: l, fieldRef: {fieldPath: metadata.labels}}]}},
			{configMap: {name: app, optional: true, items: [{key: B, path: b}, {key: absent, path: c}]}}]}`: `b 644 "two", l 644 "a=\"y\"\nb=\"x\""`,
	} {
		version, spec := resolve(t, "volumes: [{name: v, "+source+"}],", "volumeMounts: [{name: v, mountPath: /v}]")
		files, err := version.Files(spec, facts)
		var got []string
		for _, file := range files["v"] {
			got = append(got, fmt.Sprintf("%s %o %q", file.Path, file.Mode, file.Data))
		}
		if err != nil || strings.Join(got, ", ") != want {
			t.Errorf("%s: %s, %v", source, got, err)
		}
	}
}

func TestSubPathExprNeedsEveryVariable(t *testing.T) {
	for expression, want := range map[string]string{"logs/$(A)": "[logs/1] <nil>", "$(EMPTY)/$(UNSET)": "needs a value for EMPTY, UNSET"} {
		version, spec := resolve(t, "volumes: [{name: v}],", `env: [{name: A, value: 1}, {name: EMPTY}], volumeMounts: [{name: v, mountPath: /v, subPathExpr: "`+expression+`"}]`)
		if got := fmt.Sprint(version.SubPaths(spec, facts)); !strings.Contains(got, want) {
			t.Errorf("%s: %s", expression, got)
		}
	}
}

func TestUser(t *testing.T) {
	for _, test := range []struct{ pod, container, image, want string }{
		{"", "", "7", ": []"},
		{"runAsUser: 1, runAsGroup: 2, fsGroup: 3, supplementalGroups: [4]", "runAsUser: 5", "", "5:2 [4 3]"},
		{"runAsGroup: 2", "", "www", "www:2 []"},
		{"runAsGroup: 2", "", "", "0:2 []"},
		{"runAsNonRoot: true", "", "7", ": []"},
		{"runAsNonRoot: true", "runAsNonRoot: false", "", ": []"},
		{"runAsNonRoot: true", "", "", "would run as root"},
		{"runAsNonRoot: true", "", "www", "is a name"},
	} {
		version, spec := resolve(t, "securityContext: {"+test.pod+"},", "securityContext: {"+test.container+"}")
		got, err := version.Security(spec, "", func() (string, error) { return test.image, nil })
		if (err == nil && fmt.Sprint(got.User, ":", got.Group, " ", got.SupplementalGroups) != test.want) || (err != nil && !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%+v: %+v, %v", test, got, err)
		}
	}
}

func TestRedact(t *testing.T) {
	version, _ := resolve(t, "", "envFrom: [{secretRef: {name: db}}, {configMapRef: {name: app}}]")
	var redactor Redactor
	redactor.Learn(version.Config.All()...)
	if got := redactor.Redact(`hunter"2, "hunter\"2\n", 123 two`); got != `[secret], "[secret]\n", 123 two` {
		t.Errorf("got %s", got)
	}
}
