package runconfig

import "strings"

// SELinuxLevel returns the end of a label user:role:type:level, which may have colons of its own.
func SELinuxLevel(label string) string {
	if parts := strings.SplitN(label, ":", 4); len(parts) == 4 {
		return parts[3]
	}
	return ""
}
