package agent_test

import (
	"strings"
	"testing"
	"time"

	"podagent/agent"
)

func TestEditOfAppArmorAnnotationReplacesItsContainer(t *testing.T) {
	scenario(t, func(w *world) {
		edit := func(profile string) {
			w.writeFile("web.yaml", `{apiVersion: v1, kind: Pod, metadata: {name: web, annotations: {container.apparmor.security.beta.kubernetes.io/a: "`+profile+`"}},
			  spec: {containers: [{name: a, image: "app:1"}, {name: b, image: "app:1"}]}}`)
			w.pass(time.Minute)
		}
		edit("unconfined")
		w.expect("web/a web/b", "")
		for _, profile := range []string{"", "localhost/strict", "unconfined"} {
			edit(profile)
			w.expect("web/a", "web/a")
			w.restart()
			w.pass(time.Minute)
			w.expect("", "")
		}
	})
}

func TestMissingSecurityModulesAreTold(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(pod("labelled", `securityContext: {seLinuxOptions: {type: web_t}}, containers: [{name: a, image: "app:1"}]`))
		w.post(pod("strict", `securityContext: {appArmorProfile: {type: Localhost, localhostProfile: never-loaded}}, containers: [{name: a, image: "app:1"}]`))
		w.expect("labelled/a", "")
		w.expectEvent("NotConfined", "seLinuxOptions have no effect")
		w.expectStatus("strict", "Pending", "CreateContainerConfigError", `AppArmor profile "never-loaded"`)
	}, func(c *agent.Config) { c.LocalRuntime = true })
}

func TestRelabelOptionReachesThePodsOfAWorkload(t *testing.T) {
	scenario(t, func(w *world) {
		set := `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}},
		  spec: {volumes: [{name: v, hostPath: {path: "` + t.TempDir() + `"}}], containers: [{name: a, image: "app:1", volumeMounts: [{name: v, mountPath: "/data"}]}]}}}}`
		w.post(set)
		w.expect("db-0/a", "")
		w.post(strings.Replace(set, `"/data"`, `"/data:Z"`, 1))
		w.pass(time.Minute)
		w.expect("", "")
		if got := w.pod("db-0").Annotations["podagent/relabel"]; got != "a:/data:Z" {
			t.Errorf("the pod has %q", got)
		}
	})
}
