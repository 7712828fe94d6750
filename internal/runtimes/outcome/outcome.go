// Package outcome words how a call or a container has ended, the same for every runtime.
package outcome

import (
	"cmp"
	"errors"
	"fmt"

	"podagent/agent/container"
	"podagent/internal/common/errclass"
	"podagent/internal/runtimes/labels"
)

// exitCannotStart is Docker's code for a start that failed for no known reason.
const exitCannotStart = 128

var ErrEmptyCommand = errors.New("cannot run an empty command")

// Failed says what could not be done, unless err is nil. An unavailable runtime
// is the same news whatever was tried, so it is passed on as it is.
func Failed(err error, format string, args ...any) error {
	if err == nil || errors.Is(err, container.ErrUnavailable) {
		return err
	}
	return fmt.Errorf("cannot %s: %w", fmt.Sprintf(format, args...), err)
}

// IgnoreNotFound is for calls whose aim is that a thing be gone.
func IgnoreNotFound(err error) error { return errclass.Ignore(container.ErrNotFound, err) }

func NotOurs(role labels.Role, id container.ID) error {
	return errclass.Errorf(container.ErrNotFound, "the agent has no %s %q", role, id)
}

func NotRunning(role labels.Role, id container.ID) error {
	return errclass.Errorf(container.ErrNotRunning, "%s %.12s is not running", role, id)
}

func CannotEnforce(setting, remedy string) error {
	return fmt.Errorf("this host cannot enforce %s; %s, or remove the setting", setting, remedy)
}

// Exited completes the status of a container that has exited, from its code and times.
func Exited(status container.Status, oomKilled bool) container.Status {
	status.FinishedAt = cmp.Or(status.FinishedAt, status.StartedAt, status.CreatedAt)
	switch {
	case status.StartedAt.IsZero():
		status.Reason, status.ExitCode = container.ReasonStartError, cmp.Or(status.ExitCode, exitCannotStart)
	case status.ExitCode == 0:
		// With oomKilled, a child was killed, and not the main process.
		status.Reason = container.ReasonCompleted
	case oomKilled:
		status.Reason = container.ReasonOOMKilled
	default:
		status.Reason = container.ReasonError
	}
	return status
}
