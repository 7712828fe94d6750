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
	"podagent/internal/runspec"
)

// The labels that runtimes select by, and their fixed values.
const (
	Format  = "podagent.format"
	Owner   = "podagent.owner"
	Role    = "podagent.role"
	Sandbox = "podagent.sandbox"
	PodUID  = "io.kubernetes.pod.uid"

	FormatVersion = "1"
	RoleSandbox   = "sandbox"
	RoleContainer = "container"
)

const (
	source  = "podagent.source"
	hash    = "podagent.hash"
	attempt = "podagent.attempt"
	crashes = "podagent.crashes"
	restart = "podagent.restart"
	image   = "podagent.image"
	grace   = "podagent.grace"

	podName       = "io.kubernetes.pod.name"
	podNamespace  = "io.kubernetes.pod.namespace"
	containerName = "io.kubernetes.container.name"
)

// Identity is what the labels say.
type Identity struct {
	Owner     string
	Pod       container.PodIdentity
	Meta      container.Meta
	IsSandbox bool
	// Sandbox is the one that a container is in.
	Sandbox container.ID
}

// Labels sets every key, empty ones too, or an image's value would fill the gap.
func (i Identity) Labels() map[string]string {
	role := RoleContainer
	if i.IsSandbox {
		role = RoleSandbox
	}
	return map[string]string{
		Format:        FormatVersion,
		Owner:         i.Owner,
		Role:          role,
		source:        i.Pod.Source,
		Sandbox:       string(i.Sandbox),
		hash:          i.Meta.Hash,
		attempt:       strconv.Itoa(i.Meta.Attempt),
		crashes:       strconv.Itoa(i.Meta.Crashes),
		restart:       i.Meta.Restart,
		image:         i.Meta.Image,
		grace:         strconv.Itoa(runspec.WholeSeconds(i.Meta.Grace)),
		podName:       i.Pod.Name,
		podNamespace:  i.Pod.Namespace,
		PodUID:        string(i.Pod.UID),
		containerName: i.Meta.Name,
	}
}

// Read returns the identity in labels, if they are owner's.
func Read(owner string, labels map[string]string) (Identity, bool) {
	role := labels[Role]
	if labels[Owner] != owner || role != RoleSandbox && role != RoleContainer {
		return Identity{}, false
	}
	count := func(key string) int {
		n, _ := strconv.Atoi(labels[key])
		return max(n, 0)
	}
	return Identity{
		Owner:     owner,
		IsSandbox: role == RoleSandbox,
		Sandbox:   container.ID(labels[Sandbox]),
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
	}, true
}
