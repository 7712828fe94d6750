// Package cluster holds what agents and the registry agree on: the keys in
// etcd, the values that both read, and how to connect. All of it is a stored format.
package cluster

import (
	"fmt"
	"strconv"
	"strings"
)

// Keys, and the prefixes that an id or a machine's name completes.
const (
	Root      = "/registry/"
	FormatKey = Root + "format"

	HostsPrefix       = Root + "hosts/"
	ControllersPrefix = Root + "controllers/"
	// ServiceTree holds the two prefixes after it.
	ServiceTree     = Root + "services/"
	ServicesPrefix  = ServiceTree + "specs/"
	EndpointsPrefix = ServiceTree + "endpoints/"

	// IndexPrefix gives each pod's machine, which is empty while the pod is under PendingPrefix.
	IndexPrefix   = Root + "index/pods/"
	PendingPrefix = Root + "pending/"
	// ElectionPrefix is where copies of podregistry choose their leader.
	ElectionPrefix = Root + "leader"

	// An agent writes its Machine, holds a lease on its key under AlivePrefix, and writes each pod's Status.
	MachinesPrefix = Root + "machines/"
	AlivePrefix    = Root + "alive/"
	StatusPrefix   = Root + "status/"
)

// ListKey holds the manifests that a machine's agent runs.
func ListKey(machine string) string { return HostsPrefix + machine + "/kubelet" }

// PodKey holds a pod that has a machine.
func PodKey(machine, id string) string { return HostsPrefix + machine + "/pods/" + id }

// StatusKey holds what a machine's agent says of a pod.
func StatusKey(machine, id string) string { return StatusPrefix + machine + "/" + id }

// FormatVersion is the value of FormatKey. A store without that key has version 1.
const FormatVersion = 1

// CheckFormat refuses a value of FormatKey that this release cannot read.
func CheckFormat(value []byte) error {
	version, err := strconv.Atoi(strings.TrimSpace(string(value)))
	if err != nil || version < 1 {
		return fmt.Errorf("%s holds %.20q, which is no format version: is this etcd another program's?", FormatKey, value)
	}
	if version > FormatVersion {
		return fmt.Errorf("etcd holds format %d, and this release reads %d: upgrade it", version, FormatVersion)
	}
	return nil
}

// CheckMachineName refuses a name that cannot be one segment of a key.
func CheckMachineName(name string) error {
	if name == "" || len(name) > 253 || strings.ContainsFunc(name, func(r rune) bool { return r == '/' || r <= ' ' || r > '~' }) {
		return fmt.Errorf("%.64q cannot name a machine: use up to 253 ASCII characters, with no space or slash", name)
	}
	return nil
}
