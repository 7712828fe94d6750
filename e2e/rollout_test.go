//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
)

const (
	recreate     = "strategy: {type: Recreate}"
	mountsConfig = "volumeMounts: [{name: config, mountPath: /config}]"
	configVolume = "volumes: [{name: config, configMap: {name: app}}]"
)

// says has the demo's server answer with "<version> <the word in the ConfigMap app>".
func says(version string) string {
	return `env: [{name: WORD, valueFrom: {configMapKeyRef: {name: app, key: word}}}, {name: MESSAGE, value: "` + version + ` $(WORD)"}]`
}

func word(value string) string {
	return configMap("app", "word: "+value)
}

func TestRolloutsLoseNoRequest(t *testing.T) {
	n, port := startNode(t), testkit.FreeNodePort(t)
	web := func(version, words string, members ...string) string {
		return n.app("Deployment", "web", spec(configVolume, containers(demo("c", words, serves, mountsConfig, says(version)))), append(members, "replicas: 2")...)
	}
	n.Apply(word("red") + web("v1", "serve") + service("web", "web", nodePort(port)))
	flow := n.startTraffic(port)
	flow.during("the start")
	flow.expectMessage("v1 red")

	flow.during("a good rollout")
	n.Apply(web("v2", "sleep 300ms -- serve"))
	n.awaitPods("web", 2)
	flow.expectMessage("v2 red")

	flow.during("a config rollout")
	n.Apply(word("green"))
	n.awaitWorkload("web", "has new pods", func(workloadStatus) bool { return strings.HasSuffix(flow.next()[0], "v2 green") })
	good := n.awaitPods("web", 2)
	running := n.instances(good...)
	flow.expectMessage("v2 green")

	flow.during("a rollout to a missing image")
	n.Post(strings.ReplaceAll(web("v3", "serve"), n.image, n.absentImage()))
	n.awaitPullFailure("web")
	flow.expectMessage("v2 green")

	flow.during("a rollout to a crashing image")
	n.contains(n.givesUp(word("blue")+web("v4", "exit 3", "progressDeadlineSeconds: 4")), "deployment/default/web", "ProgressDeadlineExceeded")
	failed := n.workload("web")
	expect(n, "phase", failed.Phase, "Failed")
	expect(n, "ready pods", failed.Ready, 2)
	flow.expectMessage("v2 green")
	expect(n, "the old pods' containers", n.instances(good...), running)
	for _, pod := range good {
		n.prints(pod+"/c", "cat /config/word", "green")
	}

	flow.during("a kill -9 as a new pod starts")
	n.Post(web("v5", "serve", "minReadySeconds: 1"))
	n.awaitWorkload("web", "has a new pod", func(w workloadStatus) bool {
		return slices.ContainsFunc(w.podNames(), func(pod string) bool { return !slices.Contains(failed.podNames(), pod) })
	})
	killInMidRollout := func() {
		n.Kill()
		flow.next()
		if len(n.podContainers(good[0], isRunning))+len(n.podContainers(good[1], isRunning)) == 0 {
			t.Error("the rollout was over before the kill")
		}
		n.Start()
	}
	killInMidRollout()

	flow.during("a kill -9 as an old pod drains")
	n.Eventually("an old pod leaves", func() bool {
		return slices.ContainsFunc(good, func(pod string) bool {
			return n.Status(pod).Reason == "Terminating" || n.Try("GET", "/pods/default/"+pod, "").Status == http.StatusNotFound
		})
	})
	killInMidRollout()
	n.awaitPods("web", 2)
	flow.expectMessage("v5 blue")
	flow.finish()
}

func TestOldPodsRestartWithTheirOldConfig(t *testing.T) {
	n := startNode(t)
	web := func(container string) string {
		return n.app("Deployment", "web", spec(configVolume, containers(container)))
	}
	n.Apply(word("red") + web(demo("c", "serve", serves, mountsConfig, says("v1"))))
	old := n.awaitPods("web", 1)[0]

	n.Post(word("blue") + web(demo("c", "serve", serves, mountsConfig, says("v2"), "envFrom: [{secretRef: {name: absent}}]")))
	n.awaitWorkload("web", "names the missing Secret", func(w workloadStatus) bool { return strings.Contains(w.Message, "absent") })
	n.reboot()
	n.AwaitReady(old)
	n.expectEnvironment(old+"/c", map[string]string{"MESSAGE": "v1 red"})
	n.prints(old+"/c", "cat /config/word", "red")

	n.Apply(secret("absent", "KEY: value"))
	current := n.awaitWorkload("web", "has only a new pod", func(w workloadStatus) bool { return len(w.Pods) == 1 && w.podNames()[0] != old })
	n.expectEnvironment(current.podNames()[0]+"/c", map[string]string{"MESSAGE": "v2 blue", "KEY": "value"})
}

func TestSomeRolloutsStopFirstButNotForAMissingImage(t *testing.T) {
	for name, strategy := range map[string]string{"Recreate": recreate, "hostPort and hostPath": "strategy: {type: RollingUpdate}"} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t)
			host, ports := n.newHostDir(), "ports: []"
			if strategy != recreate {
				ports = published(testkit.FreePort(t))
			}
			web := func(version string) string {
				words := fmt.Sprintf("on-term /host/order stop-%s -- append /host/order start-%[1]s -- serve", version)
				return n.app("Deployment", "web", spec(host.volumes(), containers(demo("c", words, mountHost, ports))), strategy)
			}
			n.Apply(web("1"))
			old := n.awaitPods("web", 1)
			running := n.instances(old...)

			n.Post(strings.ReplaceAll(web("2"), n.image, n.absentImage()))
			n.awaitPullFailure("web")
			expect(n, "the old container", n.instances(old...), running)

			n.Apply(web("3"))
			host.awaitInOrder("start-3")
			n.awaitPods("web", 1)
			expect(n, "order", host.order(), "start-1 stop-1 start-3")
		})
	}
}

func TestRollbackAfter(t *testing.T) {
	// The bad version must be seen, and the last one be ready, within that time.
	const name = "web, annotations: {podagent/rollback-after: 20s}"
	for kind, declare := range map[string]func(n *node, podSpec string) string{
		"Pod":        func(n *node, podSpec string) string { return n.pod(name, podSpec) },
		"Deployment": func(n *node, podSpec string) string { return n.app("Deployment", name, podSpec, recreate) },
	} {
		t.Run(kind, func(t *testing.T) {
			n, port := startNode(t), testkit.FreePort(t)
			host := n.newHostDir()
			// A version is ready if the host has a file of its name.
			web := func(version string) string {
				return declare(n, spec(host.volumes(), containers(demo("c", "append /host/order "+version+" -- serve", mountHost, says(version), published(port),
					"readinessProbe: {httpGet: {path: /files/host/"+version+", port: http}, "+brisk+"}"))))
			}
			host.write("v1", "")
			host.write("v3", "")
			n.Apply(word("red") + web("v1"))

			bad := word("blue") + web("v2")
			n.Post(bad)
			n.awaitServing(port, "v2 blue")
			n.crashAndStart()
			n.awaitServing(port, "v1 red")
			pods := n.awaitWorkload("web", "is back and ready", func(w workloadStatus) bool {
				return w.Phase == "RolledBack" && w.Ready == 1 && len(w.Pods) == 1
			}).podNames()
			if kind == "Pod" {
				n.Await("web", "says that it was rolled back", func(s corev1.PodStatus) bool {
					return slices.ContainsFunc(s.Conditions, func(c corev1.PodCondition) bool {
						return c.Type == "podagent/UpToDate" && c.Status == corev1.ConditionFalse && c.Reason == "RolledBack"
					})
				})
			}

			n.crashAndStart()
			n.contains(n.givesUp(bad), "RolledBack")
			n.awaitRunning(pods[0], "c")
			n.awaitServing(port, "v1 red")

			n.Apply(web("v3"))
			n.awaitServing(port, "v3 blue")
			expect(n, "the versions that ran", host.order(), "v1 v2 v1 v3")
		})
	}
}

func TestDryRunTellsWhatWouldChange(t *testing.T) {
	n := startNode(t)
	pod := func(each ...string) string { return n.pod("solo", containers(each...)) }
	reader, idle := demo("reader", "sleep", says("v1")), demo("idle", "sleep")
	web := n.app("Deployment", "web", containers(demo("c", "sleep", says("v1"))))
	n.Apply(word("red") + pod(reader, idle) + web)
	before := n.containers()

	for _, test := range []struct{ method, body, want string }{
		{"POST", word("red") + pod(reader, idle) + web, ""},
		{"POST", strings.ReplaceAll(web, n.image, n.absentImage()), "replace deployment/default/web c containers[c].image"},
		{"POST", word("blue"), "replace deployment/default/web c configmap/default/app\nreplace default/solo reader configmap/default/app"},
		{"POST", pod(reader, demo("idle", "sleep 1h")), "replace default/solo idle spec.containers[idle].args"},
		{"POST", pod(reader, demo("extra", "sleep")), "start default/solo extra\nstop default/solo idle"},
		{"DELETE", web, "stop deployment/default/web c"},
	} {
		type change struct {
			Object, Container, Action string
			Causes                    []string
		}
		answer := n.Call(http.StatusOK, test.method, "/manifests?dryRun=true", test.body)
		changes := decode[struct{ Changes []change }](n, answer).Changes
		wanted := slices.Collect(strings.Lines(test.want))
		expect(n, "changes in "+answer, len(changes), len(wanted))
		for _, line := range wanted {
			want := strings.Fields(line)
			if !slices.ContainsFunc(changes, func(c change) bool {
				return c.Action == want[0] && c.Object == want[1] && c.Container == want[2] &&
					(len(want) == 3 || len(c.Causes) == 1 && strings.HasSuffix(c.Causes[0], want[3]))
			}) {
				t.Errorf("%q is missing from %s", want, answer)
			}
		}
	}
	n.contains(n.Post(word("red")+pod(reader, idle)+web), `"created":[],"updated":[]`)
	expect(n, "containers", fmt.Sprint(n.containers()), fmt.Sprint(before))
}
