package podspec

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/manifests"
)

const sample = `
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {tier: front}}
spec:
  restartPolicy: Always
  volumes: [{name: data, hostPath: {path: /srv}}, {name: spare, hostPath: {path: /spare}}]
  containers:
  - name: c
    image: app:1
    args: [serve, ""]
    env: [{name: A, value: b}]
    ports: [{containerPort: 80, hostPort: 8080}]
    resources: {limits: {memory: 64Mi, cpu: 500m}}
    volumeMounts: [{name: data, mountPath: /data}]
    livenessProbe: {httpGet: {port: 80}}
`

func parse(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	result := manifests.Parse([]byte(text), manifests.Options{})
	if len(result.Pods()) != 1 {
		t.Fatalf("cannot parse: %v", result.Errors)
	}
	return result.Pods()[0]
}

// These values are in the labels of running containers. If they change, an
// upgrade restarts every pod.
func TestHashesAreStable(t *testing.T) {
	version := NewVersion(parse(t, sample), nil, "")
	if got, want := version.Hash("c")+" "+version.SandboxHash(), "119c90d8059114bd e344cda420746af6"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestHashesCoverWhatMatters(t *testing.T) {
	before := NewVersion(parse(t, sample), nil, "")
	for _, test := range []struct {
		old, edited        string
		container, sandbox bool
	}{
		{"tier: front", "tier: back", false, false},
		{"Always", "Never", false, false},
		{"/spare", "/other", false, false},
		{"64Mi", "67108864", false, false},
		{"500m", "0.5", false, false},
		{"image: app:1", "image: app:1\n    command: []\n    securityContext: {}", false, false},
		{"hostPort: 8080", "hostPort: 8080, protocol: TCP", false, false},
		{"64Mi", "64M", true, false},
		{"app:1", "app:2", true, false},
		{`serve, ""`, "serve", true, false},
		{"value: b", "value: c", true, false},
		{"/srv", "/var", true, false},
		{"mountPath: /data", "mountPath: /data, readOnly: true", true, false},
		{"8080", "8081", true, true},
	} {
		after := NewVersion(parse(t, strings.Replace(sample, test.old, test.edited, 1)), nil, "")
		if changed := after.Hash("c") != before.Hash("c"); changed != test.container {
			t.Errorf("%q: container changed = %v", test.edited, changed)
		}
		if changed := after.SandboxHash() != before.SandboxHash(); changed != test.sandbox {
			t.Errorf("%q: sandbox changed = %v", test.edited, changed)
		}
	}
}

func TestPrivilegeReachesTheSandboxButNotItsHash(t *testing.T) {
	plain := &corev1.Pod{Spec: corev1.PodSpec{InitContainers: []corev1.Container{{Name: "setup"}}}}
	privileged := plain.DeepCopy()
	privileged.Spec.InitContainers[0].SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	if Sandbox(plain).Privileged || !Sandbox(privileged).Privileged || NewVersion(plain, nil, "").SandboxHash() != NewVersion(privileged, nil, "").SandboxHash() {
		t.Errorf("got %+v and %+v", Sandbox(plain), Sandbox(privileged))
	}
}

func literals(t *testing.T, variables []corev1.EnvVar) environment {
	t.Helper()
	env, err := reader{work: &budget{}, pod: &corev1.Pod{}}.environment(&corev1.Container{Env: variables})
	if err != nil {
		t.Fatal(err)
	}
	return env
}

func TestExpand(t *testing.T) {
	env := literals(t, []corev1.EnvVar{{Name: "A", Value: "1"}, {Name: "B", Value: "$(A)$(C)"}, {Name: "C", Value: "3"}, {Name: "A", Value: "$(A)0"}})
	for text, want := range map[string]string{
		"$(A) $(B)":    "10 1$(C)",
		"$$(A) $$$(A)": "$(A) $10",
		"$A ${A} $":    "$A ${A} $",
		"$(no $$) $(A": "$(no $$) $(A",
		"$()":          "$()",
	} {
		if got := env.expand(text); got != want {
			t.Errorf("expand(%q) = %q, want %q", text, got, want)
		}
	}
	doubling := slices.Repeat([]corev1.EnvVar{{Name: "A", Value: "x$(A)$(A)"}}, 64)
	if got := len(literals(t, doubling)["A"]); got > 4*expansionLimit {
		t.Errorf("grew to %d bytes", got)
	}
}

func TestEarlyManifestKeepsItsMeaning(t *testing.T) {
	for cpu, shares := range map[string]int64{"0": 0, "1": 2, "100": 102, "1000000": maxCPUShares} {
		pod := parse(t, `{version: v1beta1, containers: [{name: c, image: i, cpu: `+cpu+`, memory: 50000000,
			env: [{key: A, value: b}], command: ["$(A)", "$$", "$$(A)"]}]}`)
		got, err := NewVersion(pod, nil, "").RunConfig(&pod.Spec.Containers[0], Facts{})
		if err != nil || got.Command != nil || !slices.Equal(got.Args, []string{"$(A)", "$$", "$$(A)"}) ||
			got.Resources != (container.Resources{MemoryLimit: 50000000, MemoryRequest: 50000000, CPUShares: shares}) {
			t.Errorf("cpu %s: %+v", cpu, got)
		}
	}
}
