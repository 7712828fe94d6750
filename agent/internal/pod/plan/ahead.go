package plan

import (
	"slices"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/pod/podspec"
)

// Ahead returns the containers to create while their sandbox is still starting:
// those that will be due once it runs, unless they are told its address.
func Ahead(policy Policy, version *podspec.Version, observed Observed, starting container.SandboxStatus, now time.Time) []Action {
	starting.State = container.StateRunning
	observed.Sandboxes = slices.Concat([]container.SandboxStatus{starting}, observed.Sandboxes)
	var creates []Action
	for _, action := range Decide(policy, Desired{Version: version}, observed, now).Actions {
		if action.Kind == Start && !podspec.ReadsPodIP(version.Container(action.Name)) {
			action.Kind = Create
			creates = append(creates, action)
		}
	}
	return creates
}

// Replacements returns, by container, what would be replaced at once and in its
// sandbox if the edit took force now.
func Replacements(policy Policy, edit *podspec.Version, observed Observed, now time.Time) map[string]Action {
	replacements := map[string]Action{}
	for _, action := range Decide(policy, Desired{Version: edit}, observed, now).Actions {
		if action.Kind == Replace {
			replacements[action.Name] = action
		}
	}
	return replacements
}
