//go:build e2e

package upgrade

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"podagent/internal/testkit/node"
)

const (
	registryAPI    = "/api/v1beta1/"
	machineAddress = "192.0.2.1"
)

var joinCommand = regexp.MustCompile(`podagent (-etcd_servers .*)\n`)

// cluster is podregistry and one agent, on the same machine.
type cluster struct {
	*rig
	registry *node.Node
}

func TestRegistryTakesOver(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	for _, kind := range []string{"services", "replicationControllers", "pods"} {
		c.registry.Call(http.StatusCreated, "POST", registryAPI+kind, c.manifest("registry/"+kind+".yaml"))
	}
	c.registry.Call(http.StatusOK, "PUT", registryAPI+"endpoints/manual", `{"id": "manual", "endpoints": ["`+machineAddress+`:9"]}`)
	c.awaitPods(map[string]int{"Running": 3, "Terminated": 1, "Waiting": 1})
	traffic := c.startTraffic(c.serviceURLs("web")...)
	before := c.settled(c.state)

	c.registry.Stop()
	traffic.awaitMore()
	c.registry.Program = node.Podregistry()
	c.startRegistry()
	c.expectUnchanged("after the registry's upgrade", before, c.state)

	// The released agent follows today's registry, with the credentials that it has.
	c.scale("3")
	c.awaitPods(map[string]int{"Running": 4, "Terminated": 1, "Waiting": 1})
	before = c.settled(c.state)
	c.Stop()
	traffic.awaitMore()
	c.Program = node.Binary()
	c.Start()
	c.expectUnchanged("after the agent's upgrade", before, c.state)

	c.scale("4")
	c.registry.Call(http.StatusOK, "DELETE", registryAPI+"pods/early", "")
	c.Eventually("the deleted pod is gone", func() bool { return !strings.Contains(c.Get("/pods"), `"name":"early"`) })
	c.awaitPods(map[string]int{"Running": 4, "Terminated": 1, "Waiting": 1})
	before = c.settled(c.state)
	c.registry.Kill()
	c.startRegistry()
	c.expectUnchanged("after one more restart", before, c.state)
	traffic.stop()
	if got, want := c.starts(), []string{"finished", "web", "web", "web", "web"}; !slices.Equal(got, want) {
		t.Errorf("these containers have started: %q; want %q", got, want)
	}
}

func startCluster(t *testing.T) cluster {
	c := cluster{onDocker(t), node.NewRegistry(t, release.Program("podregistry"))}
	// Pods cannot reach a peer port at the only address that the machine has, loopback's.
	addAddress := exec.Command("ip", "address", "add", machineAddress+"/32", "dev", "lo")
	c.Must(c.Machine.Launch(addAddress))
	c.Must(addAddress.Wait())
	c.registry.Machine, c.registry.SendToken, c.registry.LogLines = c.Machine, true, c.LogLines
	c.startRegistry()
	printed := joinCommand.FindStringSubmatch(c.registry.Log())
	if printed == nil {
		t.Fatal("the registry has not printed the agent's command line")
	}
	c.Flags = append(c.Flags, append(strings.Fields(printed[1]), "-node_ip="+machineAddress)...)
	c.Start()
	return c
}

// startRegistry waits until it leads, since only then could it move or replace a pod.
func (c cluster) startRegistry() {
	c.Helper()
	c.registry.Start()
	c.registry.AwaitBody("/leader", `"self":true`)
}

func (c cluster) state() state {
	c.Helper()
	s := state{}
	for _, kind := range []string{"pods", "replicationControllers", "services"} {
		s.addReplies(c.registry, registryAPI+kind, registryAPI+kind+"?apiVersion=v1")
	}
	s.addReplies(c.registry, registryAPI+"endpoints", registryAPI+"minions")
	s.addFiles(c.registry, "tokens")
	s.addFiles(c.registry, "join")
	s.addReplies(c.Node, "/pods", "/services")
	s.addRuntime(c.rig)
	return s
}

func (c cluster) scale(replicas string) {
	c.Helper()
	c.registry.Call(http.StatusOK, "PUT", registryAPI+"replicationControllers/web", c.manifest("registry/replicationControllers.yaml", "replicas: 2", "replicas: "+replicas))
}

// awaitPods waits for so many pods of each status. One that runs counts once it is ready.
func (c cluster) awaitPods(want map[string]int) {
	c.Helper()
	c.Eventually(fmt.Sprint("the registry's pods are ", want), func() bool {
		var list struct {
			Items []struct {
				CurrentState struct {
					Status string
					Ready  bool
				}
			}
		}
		c.Must(json.Unmarshal([]byte(c.registry.Get(registryAPI+"pods")), &list))
		got := map[string]int{}
		for _, pod := range list.Items {
			if state := pod.CurrentState; state.Ready || state.Status != "Running" {
				got[state.Status]++
			}
		}
		return maps.Equal(got, want)
	})
}
