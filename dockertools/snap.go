package dockertools

import (
	"context"
	"strings"

	"podagent/internal/runtimes/outcome"
)

// IsSnap reports whether the engine is Ubuntu's snap, which sees only a few of the machine's directories.
func (r *Runtime) IsSnap(ctx context.Context) (bool, error) {
	info, err := r.engine.info(ctx)
	// The data root can be moved, but the snap always takes its base for the operating system.
	return strings.HasPrefix(info.DockerRootDir, "/var/snap/") || strings.HasPrefix(info.OperatingSystem, "Ubuntu Core"),
		outcome.Failed(err, "ask Docker how it is installed")
}
