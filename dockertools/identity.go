package dockertools

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
)

// Labels are a stored format: containers outlive the agent that made them.
// Add labels freely, but never change what one means.
const (
	labelFormat  = "podagent.format"
	labelOwner   = "podagent.owner"
	labelRole    = "podagent.role"
	labelSource  = "podagent.source"
	labelSandbox = "podagent.sandbox"
	labelHash    = "podagent.hash"
	labelAttempt = "podagent.attempt"
	labelCrashes = "podagent.crashes"
	labelRestart = "podagent.restart"
	labelImage   = "podagent.image"
	labelGrace   = "podagent.grace"
	// labelHostPorts stands in for published ports on the host's network.
	labelHostPorts = "podagent.host-ports"

	labelPodName       = "io.kubernetes.pod.name"
	labelPodNamespace  = "io.kubernetes.pod.namespace"
	labelPodUID        = "io.kubernetes.pod.uid"
	labelContainerName = "io.kubernetes.container.name"

	labelFormatVersion = "1"
)

const (
	idLength         = 64
	nameSuffixLength = 8
)

type role string

const (
	roleSandbox   role = "sandbox"
	roleContainer role = "container"
	// roleEither is for look-ups only.
	roleEither role = "container or sandbox"
)

// identity is what a Docker container's labels and name say about it.
type identity struct {
	owner string
	role  role
	pod   container.PodIdentity
	meta  container.Meta
	// sandbox is empty for a sandbox itself.
	sandbox container.ID
}

// labels sets every key, empty ones too, or an image's value would fill the gap.
func (i identity) labels() map[string]string {
	return map[string]string{
		labelFormat:        labelFormatVersion,
		labelOwner:         i.owner,
		labelRole:          string(i.role),
		labelSource:        i.pod.Source,
		labelSandbox:       string(i.sandbox),
		labelHash:          i.meta.Hash,
		labelAttempt:       strconv.Itoa(i.meta.Attempt),
		labelCrashes:       strconv.Itoa(i.meta.Crashes),
		labelRestart:       i.meta.Restart,
		labelImage:         i.meta.Image,
		labelGrace:         strconv.Itoa(wholeSeconds(i.meta.Grace)),
		labelHostPorts:     "",
		labelPodName:       i.pod.Name,
		labelPodNamespace:  i.pod.Namespace,
		labelPodUID:        string(i.pod.UID),
		labelContainerName: i.meta.Name,
	}
}

// recognise reads the identity of a container, if owner owns it. Labels are not
// enough, since a container inherits its image's: the name must agree with them.
func recognise(owner string, labels map[string]string, names ...string) (identity, bool) {
	kind := role(labels[labelRole])
	if labels[labelOwner] != owner || kind != roleSandbox && kind != roleContainer {
		return identity{}, false
	}
	count := func(key string) int {
		n, _ := strconv.Atoi(labels[key])
		return max(n, 0)
	}
	found := identity{
		owner:   owner,
		role:    kind,
		sandbox: container.ID(labels[labelSandbox]),
		pod: container.PodIdentity{
			UID:       types.UID(labels[labelPodUID]),
			Namespace: labels[labelPodNamespace],
			Name:      labels[labelPodName],
			Source:    labels[labelSource],
		},
		meta: container.Meta{
			Name:    labels[labelContainerName],
			Hash:    labels[labelHash],
			Attempt: count(labelAttempt),
			Crashes: count(labelCrashes),
			Restart: labels[labelRestart],
			Image:   labels[labelImage],
			Grace:   time.Duration(count(labelGrace)) * time.Second,
		},
	}
	prefix := found.namePrefix()
	for _, name := range names {
		if suffix, ok := strings.CutPrefix(strings.TrimPrefix(name, "/"), prefix); ok && isHex(suffix, nameSuffixLength) {
			return found, true
		}
	}
	return identity{}, false
}

// namePrefix is the name up to its random suffix, with a dash for each
// character that Docker does not allow in one.
func (i identity) namePrefix() string {
	prefix := "k8s_" + i.meta.Name + "." + i.meta.Hash + "_" + i.pod.FullName() + "_" + string(i.pod.UID) + "_"
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '.' {
			return r
		}
		return '-'
	}, prefix)
}

// newName differs at each call, so a retry never clashes with a create that
// timed out and finished after all.
func (i identity) newName() string {
	var suffix [nameSuffixLength / 2]byte
	rand.Read(suffix[:])
	return i.namePrefix() + hex.EncodeToString(suffix[:])
}

func networkName(owner string) string {
	digest := sha256.Sum256([]byte(owner))
	return fmt.Sprintf("podagent-%x", digest[:6])
}

func isHex(text string, length int) bool {
	return len(text) == length && strings.Trim(text, "0123456789abcdef") == ""
}

// wholeSeconds rounds up, and is never negative, which Docker reads as for ever.
func wholeSeconds(d time.Duration) int {
	const longest = 1<<31 - 1
	seconds := d / time.Second
	if d%time.Second > 0 {
		seconds++
	}
	return int(min(max(seconds, 0), longest))
}
