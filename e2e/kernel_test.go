//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os/exec"
	"strings"

	"github.com/google/nftables"

	"podagent/internal/podnet"
)

// system runs a program on the machine that the agents share, and returns what it prints.
func (n *node) system(input, words string) string {
	n.Helper()
	output, err := runProgram(input, words)
	n.Must(err)
	return output
}

func runProgram(input, words string) (string, error) {
	arguments := strings.Fields(words)
	command := exec.Command(arguments[0], arguments[1:]...)
	var complaints strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(input), &complaints
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", words, err, &complaints)
	}
	return string(output), nil
}

// networkInKernel lists the links, tables and iptables rules that have the node's mark.
func (n *node) networkInKernel() string {
	n.Helper()
	var all []string
	links, err := net.Interfaces()
	n.Must(err)
	for _, link := range links {
		all = append(all, "link "+link.Name)
	}
	tables, err := new(nftables.Conn).ListTables()
	n.Must(err)
	for _, table := range tables {
		all = append(all, "table "+table.Name)
	}
	digest := sha256.Sum256([]byte(n.Root))
	var own strings.Builder
	for line := range strings.Lines(strings.Join(all, "\n") + "\n" + n.system("", "iptables-save")) {
		if strings.Contains(line, fmt.Sprintf("%x", digest[:3])) {
			own.WriteString(line)
		}
	}
	return own.String()
}

func (n *node) expectNoNetwork() {
	n.Helper()
	expect(n, "containers left, the agent's own included", len(n.allContainers()), 0)
	expect(n, "left in the kernel", n.networkInKernel(), "")
	expect(n, "left in the runtime's networks", n.engine.networkHeld(), "")
}

// dropNetwork takes from the kernel what a reboot would, and leaves what other agents have there.
func (n *node) dropNetwork() {
	n.Helper()
	n.Must(podnet.NewKernel(n.Root).Close())
}
