package dockertools

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"podagent/agent/container"
	"podagent/internal/labels"
)

const (
	labelFormat  = labels.Format
	labelOwner   = labels.Owner
	labelRole    = labels.Role
	labelSandbox = labels.Sandbox
	labelPodUID  = labels.PodUID
	// labelHostPorts stands in for published ports on the host's network.
	labelHostPorts = "podagent.host-ports"

	labelFormatVersion = labels.FormatVersion
)

const (
	idLength         = 64
	nameSuffixLength = 8
)

type role string

const (
	roleSandbox   role = labels.RoleSandbox
	roleContainer role = labels.RoleContainer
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
	all := labels.Identity{Owner: i.owner, Pod: i.pod, Meta: i.meta, IsSandbox: i.role == roleSandbox, Sandbox: i.sandbox}.Labels()
	all[labelHostPorts] = ""
	return all
}

// recognise reads the identity of a container, if owner owns it. Labels are not
// enough, since a container inherits its image's: the name must agree with them.
func recognise(owner string, marks map[string]string, names ...string) (identity, bool) {
	who, ours := labels.Read(owner, marks)
	if !ours {
		return identity{}, false
	}
	found := identity{owner: owner, role: role(marks[labelRole]), pod: who.Pod, meta: who.Meta, sandbox: who.Sandbox}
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
