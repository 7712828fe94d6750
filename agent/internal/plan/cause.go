package plan

// Cause says why the agent stops a container.
type Cause string

// The causes. Their values are stored.
const (
	CauseRemoved        Cause = "Removed"
	CauseDuplicate      Cause = "Duplicate"
	CauseEdited         Cause = "Edited"
	CauseRestarted      Cause = "Restarted"
	CauseSandboxChanged Cause = "SandboxChanged"
	CauseSandboxLost    Cause = "SandboxLost"
	CauseNetworkLost    Cause = "NetworkLost"
	CauseUnhealthy      Cause = "Unhealthy"
	CauseStartupFailed  Cause = "StartupProbeFailed"
	CausePodFinished    Cause = "PodFinished"
	CauseDeadline       Cause = "DeadlineExceeded"
	CauseHookFailed     Cause = "PostStartHookFailed"
	CauseReset          Cause = "Reset"
)

// Fault tells a stop that counts as a failure, whatever the exit code, from
// one that the user asked for.
func (c Cause) Fault() bool {
	return c == CauseSandboxLost || c == CauseNetworkLost || c == CauseUnhealthy || c == CauseStartupFailed || c == CauseHookFailed
}

// alone tells a stop of one container from one that its whole pod shares.
func (c Cause) alone() bool {
	return c == CauseDuplicate || (c.Fault() && c != CauseSandboxLost && c != CauseNetworkLost)
}

// Describe completes "stopped because ...".
func (c Cause) Describe() string {
	switch c {
	case CauseRemoved:
		return "it is no longer declared"
	case CauseDuplicate:
		return "a newer instance exists"
	case CauseEdited:
		return "its declaration or its config changed"
	case CauseRestarted:
		return "a restart was requested"
	case CauseSandboxChanged:
		return "the edit needs a new sandbox"
	case CauseStartupFailed:
		return "its startup probe failed"
	case CausePodFinished:
		return "the pod has finished"
	case CauseDeadline:
		return "the pod's activeDeadlineSeconds has passed"
	case CauseSandboxLost:
		return "the pod's sandbox died"
	case CauseNetworkLost:
		return "the pod was disconnected from its network"
	case CauseUnhealthy:
		return "its liveness probe failed"
	case CauseHookFailed:
		return "its postStart hook failed"
	case CauseReset:
		return "podagent reset was run"
	}
	return string(c)
}
