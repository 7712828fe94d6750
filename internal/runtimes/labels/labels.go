// Package labels is how a runtime remembers whose a sandbox or container is.
//
// Labels are a stored format: containers outlive the agent that made them. Add
// labels freely, but never change what one means.
package labels

import (
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/internal/runtimes/runconfig"
)

// The labels that runtimes select by, and their fixed values.
const (
	Format  = "podagent.format"
	Owner   = "podagent.owner"
	RoleKey = "podagent.role"
	Sandbox = "podagent.sandbox"
	PodUID  = "io.kubernetes.pod.uid"
	// Published is the one label that may be long.
	Published = "podagent.published"

	FormatVersion = "1"
)

// Role tells a pod's sandbox from its containers.
type Role string

const (
	RoleSandbox   Role = "sandbox"
	RoleContainer Role = "container"
)

const (
	source  = "podagent.source"
	hash    = "podagent.hash"
	attempt = "podagent.attempt"
	crashes = "podagent.crashes"
	restart = "podagent.restart"
	image   = "podagent.image"
	grace   = "podagent.grace"
	network = "podagent.network"

	podName       = "io.kubernetes.pod.name"
	podNamespace  = "io.kubernetes.pod.namespace"
	containerName = "io.kubernetes.container.name"
)

// Identity is what the labels say.
type Identity struct {
	Owner string
	Pod   container.PodIdentity
	Meta  container.Meta
	Role  Role
	// Sandbox is the one that a container is in.
	Sandbox container.ID
}

// Labels sets every key, empty ones too, or an image's value would fill the gap.
func (i Identity) Labels() map[string]string {
	all := map[string]string{
		Format:        FormatVersion,
		Owner:         i.Owner,
		RoleKey:       string(i.Role),
		source:        i.Pod.Source,
		Sandbox:       string(i.Sandbox),
		hash:          i.Meta.Hash,
		attempt:       strconv.Itoa(i.Meta.Attempt),
		crashes:       strconv.Itoa(i.Meta.Crashes),
		restart:       i.Meta.Restart,
		image:         i.Meta.Image,
		grace:         strconv.Itoa(runconfig.WholeSeconds(i.Meta.Grace)),
		podName:       i.Pod.Name,
		podNamespace:  i.Pod.Namespace,
		PodUID:        string(i.Pod.UID),
		containerName: i.Meta.Name,
	}
	if i.Role == RoleSandbox {
		all[network], all[Published] = i.Meta.Network, i.Meta.Published
	}
	return all
}

// Read returns the identity in labels, if they are owner's.
func Read(owner string, labels map[string]string) (Identity, bool) {
	role := Role(labels[RoleKey])
	if labels[Owner] != owner || role != RoleSandbox && role != RoleContainer {
		return Identity{}, false
	}
	count := func(key string) int {
		n, _ := strconv.Atoi(labels[key])
		return max(n, 0)
	}
	who := Identity{
		Owner:   owner,
		Role:    role,
		Sandbox: container.ID(labels[Sandbox]),
		Pod: container.PodIdentity{
			UID:       types.UID(labels[PodUID]),
			Namespace: labels[podNamespace],
			Name:      labels[podName],
			Source:    labels[source],
		},
		Meta: container.Meta{
			Name:    labels[containerName],
			Hash:    labels[hash],
			Attempt: count(attempt),
			Crashes: count(crashes),
			Restart: labels[restart],
			Image:   labels[image],
			Grace:   time.Duration(count(grace)) * time.Second,
		},
	}
	if role == RoleSandbox {
		who.Meta.Network, who.Meta.Published = labels[network], labels[Published]
	}
	return who, true
}
