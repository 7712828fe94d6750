package agent_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"podagent/agent"
	"podagent/manifests"
)

const (
	blockPod = `apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  restartPolicy: OnFailure
  containers:
  - name: a
    image: app:1
    workingDir: /tmp
    env:
    - {name: A, value: b}
  - name: b
    image: app:1
`
	blockService = "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\n  labels:\n    app: web\n  namespace: shop\nspec: {selector: {app: web}, ports: [{port: 80}]}\n"
)

// displacements are edits that would be valid as new objects. Each replaces old in before.
var displacements = map[string]struct{ before, old, with, want string }{
	"misspelt":               {blockPod, "workingDir", "workdir", `spec.containers[0].workdir: unknown field, refused because spec.containers[0].workingDir is in force and would be lost; did you mean "workingDir"?`},
	"renamed and changed":    {blockPod, "workingDir: /tmp", "folder: /var", `did you mean "workingDir"?`},
	"back to its default":    {blockPod, "restartPolicy", "restartPolcy", `did you mean "restartPolicy"?`},
	"indented too little":    {blockPod + "    args: [a]\n", "    args", "  args", "it belongs at spec.containers[].args"},
	"in an item":             {blockPod, "value: b", "vaule: b", `did you mean "value"?`},
	"in another map":         {blockPod, "spec:\n  restartPolicy: OnFailure", "  restartPolicy: OnFailure\nspec:", "it belongs at spec.restartPolicy"},
	"under an unknown field": {blockPod, "    workingDir: /tmp", "    options:\n      workingDir: /tmp", "spec.containers[0].workingDir is in force"},
	"indented too much":      {blockPod, "    workingDir: /tmp\n    env:\n    - {name: A, value: b}", "    env:\n    - name: A\n      value: b\n      workingDir: /tmp", "it belongs at spec.containers[].workingDir"},
	"container among env":    {blockPod, "  - name: b\n    image", "    - name: b\n      image", "an entry of spec.containers is in force"},
	"of 2014":                {"id: web\ncontainers:\n- image: app:1\n  command: [a]\n", "command", "comand", `did you mean "command"?`},
	"key of a ConfigMap":     {"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata:\n  a: b\n  c: d\n", "  c: d", "c: d", "data.c is in force"},
	"values of a Secret":     {"apiVersion: v1\nkind: Secret\nmetadata: {name: web}\nstringData: {a: b}\n", "stringData", "stringdata", `did you mean "stringData"?`},
	"among a selector's keys": {
		"apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec:\n  ports: [{port: 80}]\n  selector:\n    app: web\n  type: NodePort\n", "  type", "    type",
		"spec.selector.type: misplaced field, refused because spec.type is in force and would be lost; indent it as far as selector",
	},
	"namespace as a label":   {blockService, "  namespace", "    namespace", "service/shop/web would be removed; did you mean metadata.namespace?"},
	"another project's kind": {blockService, "v1", "cert-manager.io/v1", "service/shop/web would be removed; write v1"},
}

func (w *world) expectInvalid(err error, want string) {
	w.Helper()
	if _, invalid := errors.AsType[*agent.InvalidError](err); !invalid || !strings.Contains(err.Error(), want) {
		w.Fatalf("got %v, want a refusal with %q", err, want)
	}
}

func TestWhatIsInForceDoesNotGiveWayToWhatIsIgnored(t *testing.T) {
	for name, test := range displacements {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				before := test.before + simple("other", "app:1")
				slip := strings.Replace(before, test.old, test.with, 1)
				untouched := func() {
					w.Helper()
					w.pass(time.Minute)
					if len(w.runtime.KilledContainers())+len(w.runtime.KilledPods()) > 0 {
						w.Fatalf("stopped %v and %v", w.runtime.KilledContainers(), w.runtime.KilledPods())
					}
				}
				w.send(agent.ReplaceWithList, before)
				_, err := w.try(agent.ReplaceWithList, slip)
				w.expectInvalid(err, test.want)
				untouched()

				w.writeFile("web.yaml", before)
				w.send(agent.ReplaceWithList, "[]")
				w.writeFile("web.yaml", slip)
				for range 2 {
					untouched()
					w.expectManifest("web.yaml", agent.ManifestStale, test.want)
					w.restart()
				}
				w.writeFile("web.yaml", before)
				untouched()
				w.expectManifest("web.yaml", agent.ManifestApplied, "")
			})
		})
	}
}

func TestEditOfOneObjectDoesNotDisplaceAField(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(blockPod)
		w.expect("web/a web/b", "")
		slip := strings.Replace(blockPod, "workingDir", "workdir", 1)
		_, err := w.try(agent.Merge, slip)
		w.expectInvalid(err, `did you mean "workingDir"?`)
		_, err = w.Edit(w.Context(), agent.Edit{
			Key: manifests.Key{Kind: manifests.KindPod, Namespace: "default", Name: "web"},
			Change: func(*agent.Object) (*unstructured.Unstructured, error) {
				var written unstructured.Unstructured
				return &written, yaml.Unmarshal([]byte(slip), &written.Object)
			},
		})
		w.expectInvalid(err, `did you mean "workingDir"?`)
		w.expect("", "")
	})
}

func TestHarmlessUnknownFieldsDoNotBlockEdits(t *testing.T) {
	scenario(t, func(w *world) {
		w.writeFile("web.yaml", simple("web", "app:1", "workingDir: /tmp", "args: [a]"))
		w.writeFile("web.yaml", simple("web", "app:2", "workingDir: /var", "args: [a]", "colour: red", "workdir: /var"))
		w.expect("web/c web/c", "web/c")
		w.restart()
		w.writeFile("web.yaml", simple("web", "app:2", "workingDir: /var", "colour: red", "workdir: /var"))
		w.expect("web/c", "web/c")
		// The slip was made one edit earlier.
		w.writeFile("web.yaml", simple("web", "app:2", "colour: red", "workdir: /var"))
		w.expect("", "")
		w.expectManifest("web.yaml", agent.ManifestStale, "workingDir is in force")
	})
}

// The release ignored each of these lines, so what it stored is the same with and without them.
func TestFileThatTheReleaseAcceptedKeepsRunning(t *testing.T) {
	for name, slip := range map[string]func(string) string{
		"namespace": func(site string) string { return strings.Replace(site, "\nspec:", "\nnamepsace: shop\nspec:", 1) },
		"apiVersion": func(site string) string {
			return site + "---\n{apiVersion: apps.k8s.io/v1, kind: Deployment, metadata: {name: skipped}}\n"
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				w.thaw(format1)
				w.dir.files["site.yaml"] = slip(w.dir.files["site.yaml"])
				for range 2 {
					w.restart()
					w.pass(2 * time.Minute)
					w.expect("", "")
					w.expectManifest("site.yaml", agent.ManifestStale, name)
					if got := w.inventory(); got != fixtureText(w.T, format1+"inventory.txt") {
						w.Fatalf("the inventory is now:\n%s", got)
					}
				}
			})
		})
	}
}
