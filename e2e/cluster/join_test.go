//go:build e2e

package cluster

import (
	"fmt"
	"regexp"
	"strings"

	"podagent/internal/testkit"
)

var joinCommand = regexp.MustCompile(`(?m)^ *podagent (-etcd_servers .*)\n`)

// joinEmbedded begins anew as a reader of the manual would: one podregistry,
// and an agent with the flags that it prints. It ends the earlier cluster.
func (r *rig) joinEmbedded() {
	for _, registry := range r.registries {
		registry.kill()
	}
	for _, member := range r.members {
		member.kill()
	}
	for _, m := range r.machines {
		m.agent.Stop()
	}
	r.api = r.startPodregistry("podregistry", fmt.Sprint("-etcd_port=", testkit.FreePort(r)))
	r.awaitServing(r.api)
	printed := joinCommand.FindStringSubmatch(r.api.log())
	if printed == nil {
		r.Fatal("it has not printed the agent's command line")
	}
	m := r.machines[0]
	r.installAgent(m, strings.Fields(printed[1])...)
	m.agent.Start()
	r.post(podsPath, earlyPod("first", "first", webImage, 80, 8080))
	r.awaitHostPorts(8080, r.awaitReady("name=first", 1))
}
