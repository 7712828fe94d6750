package dockertools

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"podagent/internal/runtimes/labels"
)

// labelHostPorts stands in for published ports on the host's network.
const labelHostPorts = "podagent.host-ports"

const (
	idLength         = 64
	nameSuffixLength = 8
)

const (
	roleSandbox, roleContainer = labels.RoleSandbox, labels.RoleContainer
	// roleEither is for look-ups only.
	roleEither labels.Role = "container or sandbox"
)

// labelsOf sets every key, empty ones too, or an image's value would fill the gap.
func labelsOf(who labels.Identity) map[string]string {
	all := who.Labels()
	all[labelHostPorts] = ""
	return all
}

// recognise reads the identity of a container, if owner owns it. Labels are not
// enough, since a container inherits its image's: the name must agree with them.
func recognise(owner string, marks map[string]string, names ...string) (labels.Identity, bool) {
	if who, ours := labels.Read(owner, marks); ours {
		prefix := namePrefix(who)
		for _, name := range names {
			if suffix, ok := strings.CutPrefix(strings.TrimPrefix(name, "/"), prefix); ok && isHex(suffix, nameSuffixLength) {
				return who, true
			}
		}
	}
	return labels.Identity{}, false
}

// namePrefix is the name up to its random suffix, with a dash for each
// character that Docker does not allow in one.
func namePrefix(who labels.Identity) string {
	prefix := "k8s_" + who.Meta.Name + "." + who.Meta.Hash + "_" + who.Pod.FullName() + "_" + string(who.Pod.UID) + "_"
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '.' {
			return r
		}
		return '-'
	}, prefix)
}

// newName differs at each call, so a retry never clashes with a create that
// timed out and finished after all.
func newName(who labels.Identity) string {
	var suffix [nameSuffixLength / 2]byte
	rand.Read(suffix[:])
	return namePrefix(who) + hex.EncodeToString(suffix[:])
}

func networkName(owner string) string {
	digest := sha256.Sum256([]byte(owner))
	return fmt.Sprintf("podagent-%x", digest[:6])
}

func isHex(text string, length int) bool {
	return len(text) == length && strings.Trim(text, "0123456789abcdef") == ""
}
