//go:build e2e

package e2e

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/testkit"
)

// engine reaches one node's runtime behind the agent's back. A failure ends the test.
type engine interface {
	// flags point an agent at the runtime.
	flags() []string
	// endpointFlag is the name of the flag that takes the runtime's socket.
	endpointFlag() string

	// list returns the node's containers and sandboxes, dead ones included.
	list() []instance
	settings(id string) settings
	// exec returns the trimmed output of a command in a container.
	exec(id string, command ...string) string
	// typeInto attaches to a container's input, and keeps that open.
	typeInto(id, text string)
	// kill returns when the containers or sandboxes are dead.
	kill(ids ...string)
	remove(ids ...string)

	// deriveImage gives name to a copy of the test image with another default command.
	deriveImage(name, command string) (id string)
	loadImage(image testkit.DemoImage) (id string)
	startsPrivileged() bool

	// networkHeld names what the node takes of the runtime's own networks, if anything.
	networkHeld() string
	// powerCycle kills all that the node runs, and drops what the runtime keeps in memory.
	powerCycle()
}

const sourceLabel, systemSource = "podagent.source", "system"

// instance is a container or a sandbox.
type instance struct {
	id, pod, name    string
	sandbox, running bool
	// system is set in a pod of the agent's own.
	system bool
	// labels is all the text that the runtime files it under.
	labels string
}

// settings is what the runtime was asked to give a container.
type settings struct {
	limits       limits
	privileged   bool
	mountOptions map[string][]string
}

type limits struct {
	memory, memoryAndSwap, cpuShares int64
}

type filter func(instance) bool

func isRunning(i instance) bool   { return i.running }
func isSandbox(i instance) bool   { return i.sandbox }
func isContainer(i instance) bool { return !i.sandbox }
func isSystem(i instance) bool    { return i.system }

func isCalled(name string) filter {
	return func(i instance) bool { return i.name == name }
}

// containers is allContainers for the user's pods.
func (n *node) containers(filters ...filter) []string {
	n.Helper()
	return n.allContainers(append(filters, func(i instance) bool { return !i.system })...)
}

// allContainers lists, in order, the IDs of the node's containers and sandboxes that pass the filters.
func (n *node) allContainers(filters ...filter) []string {
	n.Helper()
	var ids []string
	for _, instance := range n.engine.list() {
		if !slices.ContainsFunc(filters, func(passes filter) bool { return !passes(instance) }) {
			ids = append(ids, instance.id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (n *node) podContainers(pod string, filters ...filter) []string {
	n.Helper()
	return n.containers(append(filters, func(i instance) bool { return i.pod == pod })...)
}

// instanceID returns the runtime's own ID of a container.
func instanceID(status corev1.ContainerStatus) string {
	_, id, _ := strings.Cut(status.ContainerID, "://")
	return id
}

func (n *node) awaitSuccess(what string, try func() error) {
	n.Helper()
	_ = awaitValue(n, what, try, func(err error) bool { return err == nil })
}
