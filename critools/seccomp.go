package critools

import (
	"encoding/json"
	"fmt"

	"podagent/internal/runtimes/runconfig"
)

// ruleCondition is what Docker lets a seccomp rule depend on.
type ruleCondition struct {
	Caps, Arches []string
	MinKernel    string
}

func (c ruleCondition) isSet() bool { return len(c.Caps)+len(c.Arches) > 0 || c.MinKernel != "" }

// checkSeccompProfile refuses Docker's additions to the OCI format, which
// containerd skips in silence: Docker's default profile would then allow every
// container the calls that it keeps for those with CAP_SYS_ADMIN.
func checkSeccompProfile(path string) error {
	content, err := runconfig.ReadSeccompProfile(path)
	if err != nil {
		return err
	}
	var profile struct {
		Syscalls []struct {
			Name               string
			Includes, Excludes ruleCondition
		}
	}
	if err := json.Unmarshal([]byte(content), &profile); err != nil {
		return fmt.Errorf("its rules cannot be read: %w", err)
	}
	for i, rule := range profile.Syscalls {
		if rule.Name != "" {
			return fmt.Errorf(`syscalls[%d] has "name", so containerd would skip the rule; write "names": [%q]`, i, rule.Name)
		}
		if rule.Includes.isSet() || rule.Excludes.isSet() {
			return fmt.Errorf(`syscalls[%d] has "includes" or "excludes", but containerd would apply the rule always; remove the condition or the rule`, i)
		}
	}
	return nil
}
