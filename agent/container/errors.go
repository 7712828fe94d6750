package container

import (
	"errors"
	"fmt"
)

// Classes of runtime failure that a caller can act on. Match with errors.Is.
var (
	// ErrNotFound: no such sandbox, container or image, or not the agent's.
	ErrNotFound = errors.New("not found")
	// ErrNotRunning: the sandbox or container exists but does not run.
	ErrNotRunning = errors.New("not running")
	// ErrUnavailable: the runtime cannot be reached or did not answer in time.
	ErrUnavailable = errors.New("runtime unavailable")
	// ErrPermission: the agent may not use the runtime's socket. Such an error
	// also matches ErrUnavailable.
	ErrPermission = errors.New("permission denied")
)

// ExitError reports a command that ran and exited with a code other than zero.
type ExitError struct {
	Code   int
	Output []byte
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("command exited with code %d", e.Code)
}
