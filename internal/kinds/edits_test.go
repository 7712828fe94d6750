package kinds

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhatAnEditDoes(t *testing.T) {
	pod := func(text string) metav1.Object { return decodedAs[corev1.Pod](t, text) }
	set := func(text string) metav1.Object {
		return decodedAs[appsv1.DaemonSet](t, "spec: {template: {spec: {"+text+"}}}")
	}
	config := func(text string) metav1.Object { return decodedAs[corev1.ConfigMap](t, text) }
	secret := func(text string) metav1.Object { return decodedAs[corev1.Secret](t, text) }
	service := func(text string) metav1.Object { return decodedAs[corev1.Service](t, "spec: {"+text+"}") }
	const same, edits, loses, breaks = "true false false", "false false false", "false true false", "false false true"
	for name, c := range map[string]struct {
		old, edited metav1.Object
		want        string
	}{
		"new":               {nil, config("data: {a: b}"), same},
		"label":             {config("immutable: true"), config("immutable: true, metadata: {labels: {a: b}}"), same},
		"renamed container": {pod("spec: {containers: [{name: a}]}"), pod("spec: {containers: [{name: b}]}"), loses},
		"lost init":         {set("initContainers: [{name: a}]"), set(""), loses},
		"moved container":   {set("initContainers: [{name: a}]"), set("containers: [{name: a}]"), edits},
		"lost key":          {secret("data: {a: YQ==}"), secret(""), loses},
		"key made binary":   {config("data: {a: b}"), config("binaryData: {a: YQ==}"), edits},
		"frozen value":      {config("immutable: true, data: {a: b}"), config("immutable: true, data: {a: c}"), breaks},
		"thawed":            {secret("immutable: true"), secret(""), breaks},
		"changed port":      {service("ports: [{port: 1}], selector: {a: b}"), service("ports: [{port: 2}], selector: {c: d}"), edits},
		"lost port":         {service("ports: [{port: 1}, {port: 2}]"), service("ports: [{port: 2}]"), loses},
		"wider selector":    {service("selector: {a: b}"), service(""), loses},
	} {
		if got := fmt.Sprint(SameContent(c.old, c.edited), LosesPart(c.old, c.edited), BreaksImmutable(c.old, c.edited)); got != c.want {
			t.Errorf("%s: same, loses and breaks are %s, want %s", name, got, c.want)
		}
	}
}
