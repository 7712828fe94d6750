package agent_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
)

func replicasOf(count int, annotation, members string) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: many}, spec: {replicas: %d, selector: {matchLabels: {a: b}}, "+
		"template: {metadata: {labels: {a: b}, annotations: {note: %q}}, spec: {containers: [%s]}}}}\n", count, annotation, members)
}

// headless declares Services that need no address.
func headless(count int) string {
	return "---\n[" + repeated(count, "{apiVersion: v1, kind: Service, metadata: {name: s#}, spec: {clusterIP: None, selector: {a: b}}}") + "]\n"
}

func TestWhatIsOutOfBoundsIsRefused(t *testing.T) {
	const one = "{name: c, image: app:1}"
	large := strings.Repeat("x", 70<<10)
	b := "{name: B, value: " + large + "}, "
	threeMaps := strings.NewReplacer("settings", "m0").Replace(settingsOf(strings.Repeat(large, 14)))
	threeMaps += strings.Replace(threeMaps, "m0", "m1", 1) + strings.Replace(threeMaps, "m0", "m2", 1)
	for name, test := range map[string]struct{ input, want string }{
		"variables":             {simple("big", "app:1", "env: ["+b+repeated(200, `{name: V#, value: "$(B)"}`)+"]"), "pod default/big cannot run: with container c, the pod's variables, arguments and config files expand"},
		"arguments":             {simple("big", "app:1", "env: ["+b+"]", "args: ["+repeated(200, `"$(B)"`)+"]"), "args[28] of container c would pass the 2 MiB"},
		"NUL":                   {simple("big", "app:1", `command: ["a\0"]`), "NUL byte"},
		"probe":                 {simple("big", "app:1", "env: ["+b+"]", `livenessProbe: {exec: {command: ["$(B)$(B)"]}}`), "livenessProbe.exec.command[0] of container c would be longer"},
		"subPathExpr":           {pod("big", "volumes: [{name: v}], containers: [{name: c, image: app:1, env: ["+b+`], volumeMounts: [{name: v, mountPath: /v, subPathExpr: "$(B)"}]}]`), "subPathExpr of /v would be longer"},
		"one pod":               {pod("big", "containers: ["+repeated(101, "{name: c#, image: app:1}")+"]"), "has 101 containers, and the limit for one pod is 100"},
		"containers":            {replicasOf(240, "", repeated(11, "{name: c#, image: app:1}")), "2641 containers, and the limit is 2500"},
		"template":              {replicasOf(240, large, one), "with a template counted for each replica, and the limit is 15.6 MiB"},
		"replicas of variables": {replicasOf(240, "", "{name: c, image: app:1, env: [{name: B, value: "+large[:1<<10]+"}, "+repeated(300, `{name: V#, value: "$(B)"}`)+"]}"), "expanded for each replica, and the limit is 62.5 MiB"},
		"config":                {threeMaps + replicasOf(240, "", "{name: c, image: app:1, envFrom: ["+repeated(3, "{configMapRef: {name: m#}}")+"]}"), "for each pod that reads them, and the limit is 500.0 MiB"},
		"Services":              {headless(501), "501 Services, and the limit is 500"},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.writeFile("web.yaml", simple("web", "app:1"))
				_, err := w.try(agent.Merge, test.input)
				w.expectInvalid(err, test.want)
				w.writeFile("web.yaml", simple("web", "app:2")+test.input)
				w.pass(time.Minute)
				w.expectManifest("web.yaml", agent.ManifestStale, test.want)
				w.expect("web/c", "")
			}, func(config *agent.Config) { config.MaxPods = 250 })
		})
	}
}

func TestEditOfAFileIsHeldToTheBounds(t *testing.T) {
	scenario(t, func(w *world) {
		w.writeFile("web.yaml", simple("web", "app:1"))
		w.pass(time.Minute)
		w.writeFile("web.yaml", pod("web", "containers: ["+repeated(101, "{name: c#, image: app:1}")+", {name: c, image: app:1}]"))
		w.expectManifest("web.yaml", agent.ManifestStale, "has 102 containers")
		w.expect("web/c", "")
	})
}

func TestWhatIsOverALimitCanShrink(t *testing.T) {
	scenario(t, func(w *world) {
		w.writeFile("many.yaml", headless(510))
		w.config.MaxPods = 250
		w.restart()
		w.expectManifest("many.yaml", agent.ManifestApplied, "")
		w.post(simple("web", "app:1"))
		w.writeFile("many.yaml", headless(511))
		w.expectManifest("many.yaml", agent.ManifestStale, "511 Services, and the limit is 500")
		// One is renamed, and some go.
		w.writeFile("many.yaml", strings.Replace(headless(505), "s0", "renamed", 1))
		w.pass(time.Minute)
		w.expectManifest("many.yaml", agent.ManifestApplied, "")
		if got := len(w.Services()); got != 505 {
			w.Errorf("%d Services are left", got)
		}
	}, func(config *agent.Config) { config.MaxPods = 300 })
}

func TestOneObjectOverALimitBlocksNoOther(t *testing.T) {
	service := func(name string, ports int) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, spec: {clusterIP: None, selector: {a: b}, ports: [" + repeated(ports, "{name: p#, port: 1#}") + "]}}"
	}
	scenario(t, func(w *world) {
		w.post(service("wide", 2510))
		w.config.MaxPods = 250
		w.restart()
		w.post(service("web", 1))
		_, err := w.try(agent.Merge, service("wide", 2511))
		w.expectInvalid(err, "2512 ports of Services, and the limit is 2500")
		w.post(service("wide", 2505))
	}, func(config *agent.Config) { config.MaxPods = 300 })
}

func TestStoredPodThatExpandsWithoutBoundHarmsNoOther(t *testing.T) {
	scenario(t, func(w *world) {
		w.thaw(format1)
		// Resolved, this is a gigabyte.
		env := `{"name":"B","value":"` + strings.Repeat("x", 100<<10) + `"},` + repeated(9999, `{"name":"V#","value":"$(B)"}`)
		bomb := `{"kind":"Pod","namespace":"default","name":"bomb","source":"api","origin":"/manifests","uid":"bomb",` +
			`"pod":{"metadata":{"name":"bomb","namespace":"default"},"spec":{"containers":[{"name":"c","image":"app:1","env":[` + env + `]}]}}},`
		path := filepath.Join(w.config.RootDir, "catalog.json")
		w.must(os.WriteFile(path, []byte(strings.Replace(fixtureText(w.T, path), `"objects":[`, `"objects":[`+bomb, 1)), 0o600))
		w.start()
		w.pass(time.Minute)
		w.expect("", "")
		w.expectStatus("bomb", corev1.PodPending, "CreateContainerConfigError", "expand to more than any pod needs")
		w.post(simple("bomb", "app:1"))
		w.expect("bomb/c", "")
	})
}
