// Package apparmor asks the kernel whether it can enforce a profile.
package apparmor

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// Kernel reads the files under /sys.
type Kernel struct{ sys fs.FS }

// Host is the kernel that the agent runs on.
var Host = Kernel{os.DirFS("/sys")}

// Enabled reports whether AppArmor is at work.
func (k Kernel) Enabled() bool {
	flag, _ := fs.ReadFile(k.sys, "module/apparmor/parameters/enabled")
	return strings.HasPrefix(string(flag), "Y")
}

// Check finds what CRI-O would ignore, and Docker would notice only when the old container has been stopped.
func (k Kernel) Check(profile string) error {
	if !k.Enabled() {
		return fmt.Errorf("cannot enforce the AppArmor profile %q, as AppArmor is not enabled on this host: boot with apparmor=1 security=apparmor, or remove the profile", profile)
	}
	loaded, err := fs.ReadFile(k.sys, "kernel/security/apparmor/profiles")
	if err != nil {
		// Only root on the host sees the list, so the runtime decides.
		return nil
	}
	for line := range strings.Lines(string(loaded)) {
		// The name is followed by a mode, as in "name (enforce)".
		if end := strings.LastIndex(line, " ("); end >= 0 && line[:end] == profile {
			return nil
		}
	}
	return fmt.Errorf("the AppArmor profile %q is not loaded, and is waited for: put it in /etc/apparmor.d and load it with apparmor_parser -r", profile)
}
