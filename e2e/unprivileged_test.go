//go:build e2e

package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"podagent/internal/testkit"
	testnode "podagent/internal/testkit/node"
)

const nobody = 65534

// asUser is a machine on which the agent is nobody, in one more group.
type asUser struct {
	testnode.Machine
	group uint32
}

func (m asUser) Launch(command *exec.Cmd) error {
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody, Groups: []uint32{m.group}}}
	return m.Machine.Launch(command)
}

// dropRoot has the agent start as a user in the group of the runtime's socket.
func (n *node) dropRoot() {
	n.Helper()
	socket := ""
	if c, is := n.engine.(*containerd); is {
		socket = c.daemon.Socket()
	}
	var info syscall.Stat_t
	n.Must(syscall.Stat(cmp.Or(socket, strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://")), &info))
	// The program may be in a directory of root's.
	n.Program = filepath.Join(n.Dir, "podagent")
	n.system("", "cp "+testnode.Binary()+" "+n.Program)
	n.Must(os.Chown(n.Dir, nobody, nobody))
	n.Machine, n.SendToken = asUser{n.Machine, info.Gid}, true
}

func TestAgentThatIsNotRootUsesTheEnginesNetwork(t *testing.T) {
	t.Parallel()
	n, port := newLoneNode(t, networkedEngine), testkit.FreePort(t)
	asRoot := n.Machine
	n.dropRoot()
	n.Start()
	n.Apply(n.pod("a, labels: {app: web}", containers(demo("c", "serve", published(port)))) + n.client("client"))
	n.awaitServing(port, "Hello from a")
	n.contains(n.givesUp(service("web", "web", httpPort)), "root")
	n.awaitService("web", "is unsupported", func(s serviceStatus) bool { return s.Reason == "Unsupported" })
	n.awaitName("client/c", "web", n.Status("a").PodIP)
	n.prints("client/c", "get http://web:8080", "Hello from a")
	expect(n, "made in the kernel", n.networkInKernel(), "")
	expect(n, "the agent's own containers", len(n.allContainers(isSystem)), 0)
	if n.engine.networkHeld() == "" {
		t.Error("the pods are on no network of the runtime's")
	}

	// With root the same containers get their Services, and new pods reach them.
	running := n.instances("a", "client")
	n.Stop()
	n.Machine = asRoot
	n.system("", "chown -R 0:0 "+n.Dir)
	n.Start()
	n.Apply(n.client("late"))
	clusterIP := n.awaitEndpoints("web", 1).ClusterIP
	for _, target := range []string{"client/c", "late/c"} {
		n.awaitName(target, "web", clusterIP)
		n.prints(target, "get http://web", "Hello from a")
	}
	n.awaitServing(port, "Hello from a")
	expect(n, "the containers", n.instances("a", "client"), running)
}
