package podspec

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func confined(t *testing.T, annotation, pod, own string) *Version {
	t.Helper()
	if annotation != "" {
		annotation = ", annotations: {container.apparmor.security.beta.kubernetes.io/c: " + annotation + "}"
	}
	return NewVersion(parse(t, strings.NewReplacer(
		"{tier: front}", "{tier: front}"+annotation,
		"restartPolicy: Always", "securityContext: {"+pod+"}",
		"image: app:1", "image: app:1\n    securityContext: {"+own+"}",
	).Replace(sample)), nil, "")
}

func TestNearestConfinementWins(t *testing.T) {
	const ofPod = `appArmorProfile: {type: Localhost, localhostProfile: pod}, seLinuxOptions: {user: u, level: "s0:c1"}`
	podLabel := corev1.SELinuxOptions{User: "u", Level: "s0:c1"}
	for _, test := range []struct {
		annotation, own, profile string
		unconfined               bool
		label                    corev1.SELinuxOptions
	}{
		{"", "", "pod", false, podLabel},
		{"unconfined", "seLinuxOptions: {}", "", true, podLabel},
		{"runtime/default", "", "", false, podLabel},
		{"localhost/noted", "", "noted", false, podLabel},
		{"", "appArmorProfile: {type: Unconfined}, seLinuxOptions: {type: spc_t}", "", true, corev1.SELinuxOptions{Type: "spc_t"}},
	} {
		v := confined(t, test.annotation, ofPod, test.own)
		got, err := v.Security(v.Container("c"), "", nil)
		if err != nil || got.AppArmorProfile != test.profile || got.AppArmorUnconfined != test.unconfined || got.SELinux != test.label || Sandbox(v.Pod).SELinux != podLabel {
			t.Errorf("%+v: got %+v, %v", test, got, err)
		}
	}
}

func TestWhatWasIgnoredChangesNoHash(t *testing.T) {
	plain := confined(t, "", "", "")
	relabelled := NewVersion(parse(t, strings.Replace(sample, "mountPath: /data", `mountPath: "/data:Z"`, 1)), nil, "")
	for name, v := range map[string]*Version{"annotation": confined(t, "unconfined", "", ""), "empty options": confined(t, "", "seLinuxOptions: {}", ""), ":Z": relabelled} {
		if !v.SameContainers(plain) || v.SandboxHash() != plain.SandboxHash() {
			t.Errorf("%s: an upgrade would replace the container", name)
		}
	}
	if relabelled.Digest() != plain.Digest() {
		t.Error(":Z would make an upgrade roll out")
	}
	if confined(t, "", `seLinuxOptions: {level: "s0:c1"}`, "").SandboxHash() == plain.SandboxHash() {
		t.Error("a new level keeps the sandbox")
	}
}
