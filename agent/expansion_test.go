package agent_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// repeated joins count copies of format, each with its number.
func repeated(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ", ")
}

func settingsOf(value string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {B: " + value + "}}\n"
}

func TestConfigThatGrowsTooLargeLeavesTheOldVersionServing(t *testing.T) {
	const whole = "envFrom: [{configMapRef: {name: settings}}], "
	const source = `, from key "B" of configmap/default/settings, would `
	large, tooLarge := strings.Repeat("x", 100<<10), strings.Repeat("x", 128<<10-len("V="))
	for name, test := range map[string]struct{ volumes, members, value, want string }{
		"key":           {"", "env: [{name: V, valueFrom: {configMapKeyRef: {name: settings, key: B}}}]", tooLarge, "variable V of container c" + source + "be longer than the kernel's limit of 128 KiB"},
		"NUL":           {"", "envFrom: [{secretRef: {name: binary, optional: true}}]", "small}}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: binary}, data: {B: AAE=", `variable B of container c, from key "B" of secret/default/binary, would hold a NUL byte`},
		"reference":     {"", whole + `env: [{name: V, value: "$(B)$(B)"}]`, large, "variable V of container c, with each $(NAME) in it expanded, would be longer"},
		"argument":      {"", whole + `args: [a, "$(B)$(B)"]`, large, "args[1] of container c would be longer"},
		"all arguments": {"", whole + "command: [" + repeated(30, `"$(B)"`) + "]", large, "command[19] of container c would pass the 2 MiB"},
		"prefixes":      {"", "envFrom: [" + repeated(30, "{prefix: P#, configMapRef: {name: settings}}") + "]", large, "the largest is variable P0B of container c"},
		"files": {
			"{name: v, configMap: {name: settings, items: [" + repeated(350, "{key: B, path: f#}") + "]}}", "volumeMounts: [{name: v, mountPath: /v}]", large,
			"config volumes would hold more than 32 MiB",
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(w *world) {
				spec := "volumes: [" + test.volumes + "], containers: [{name: c, image: app:1, " + test.members + "}]"
				w.post(settingsOf("small") + pod("web", spec) + "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop}, spec: {strategy: {type: Recreate}, " +
					"selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {" + spec + "}}}}")
				w.pass(time.Second)
				w.post(settingsOf(test.value))
				for restarted := range 2 {
					if restarted > 0 {
						w.restart()
					}
					w.pass(time.Minute)
					if started, killed := w.runtime.StartedContainers(), w.runtime.KilledContainers(); len(started) != 2 || len(killed) > 0 {
						w.Fatalf("started %v and stopped %v", started, killed)
					}
					for _, message := range []string{w.pod("web").Status.Message, w.Workloads()[0].Message} {
						if !strings.Contains(message, test.want) {
							w.Fatalf("got %q, want %q", message, test.want)
						}
					}
				}
			})
		})
	}
}

func TestLongestVariableThatTheKernelTakesRuns(t *testing.T) {
	scenario(t, func(w *world) {
		w.post(settingsOf(strings.Repeat("x", 128<<10-len("B=")-1)) + simple("web", "app:1", "envFrom: [{configMapRef: {name: settings}}]"))
		w.expect("web/c", "")
	})
}
