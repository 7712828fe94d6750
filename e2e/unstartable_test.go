//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"podagent/internal/testkit"
)

func TestEditsThatCannotStartAreUndone(t *testing.T) {
	for kind, declare := range map[string]func(n *node, podSpec string) string{
		"Pod":        func(n *node, podSpec string) string { return n.pod("web", podSpec) },
		"Deployment": func(n *node, podSpec string) string { return n.app("Deployment", "web", podSpec, recreate) },
	} {
		t.Run(kind, func(t *testing.T) {
			n, port := startNode(t), testkit.FreePort(t)
			web := func(version, sysctl string, members ...string) string {
				server := demo("c", "serve", append(members, says(version), published(port))...)
				return declare(n, spec("securityContext: {sysctls: ["+sysctl+"]}", containers(server)))
			}
			n.Apply(word("red") + web("v1", ""))
			running := fmt.Sprint(n.containers(isRunning))

			n.Post(web("v2", `{name: net.core.somaxcon, value: "512"}`))
			n.AwaitBody(map[string]string{"Pod": "/pods", "Deployment": "/workloads"}[kind], "did you mean net.core.somaxconn?")
			expect(n, "the containers", fmt.Sprint(n.containers(isRunning)), running)

			n.contains(n.givesUp(web("v3", `{name: net.core.somaxconn, value: many}`)), "RolledBack", "somaxconn")
			n.awaitServing(port, "v1 red")
			n.contains(n.givesUp(word("blue")+web("v4", "", "command: [/no-such-program]")), "RolledBack", "/no-such-program")
			n.awaitServing(port, "v1 red")
			n.Kill()
			n.engine.kill(n.containers(isRunning)...)
			n.Start()
			n.awaitServing(port, "v1 red")

			n.Apply(web("v5", `{name: net.core.somaxconn, value: "512"}`))
			n.awaitServing(port, "v5 blue")
		})
	}
}

func TestRelabellingLosesNoRequest(t *testing.T) {
	n, port := startNode(t), testkit.FreeNodePort(t)
	web := func(app string) string {
		pods := n.template(app, containers(demo("c", "sleep 300ms -- serve", serves, says(app))))
		return resource("apps/v1", "Deployment", "web", "selector: {matchLabels: {app: "+app+"}}", pods) + service("web", app, nodePort(port))
	}
	n.Apply(word("red") + web("old"))
	flow := n.startTraffic(port)
	flow.during("a change of the labels and the selector")
	flow.expectMessage("old red")
	n.Apply(web("new"))
	n.awaitPods("web", 1)
	flow.expectMessage("new red")
	flow.finish()
}
