package dockertools

import (
	"context"
	"slices"
	"time"

	dockercontainer "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"

	"podagent/agent/container"
	"podagent/internal/runtimes/openfiles"
)

const nofile = "nofile"

// fileLimit is what the newest sandbox has shown of the engine, which has no call to tell its limits.
type fileLimit struct {
	// engine changes when the engine has been away, and may have been reconfigured.
	engine  *client.Client
	started time.Time
	// ulimits is nil if containers are left with what the engine gives them.
	ulimits []*dockercontainer.Ulimit
}

// knownFileLimit is nil until a sandbox of this engine has been seen to run.
func (r *Runtime) knownFileLimit() *fileLimit {
	if limit := r.fileLimit.Load(); limit != nil && limit.engine == r.engine.negotiated.Load() {
		return limit
	}
	return nil
}

func (r *Runtime) learnFileLimit(sandbox inspection) {
	status := sandbox.status()
	if known := r.knownFileLimit(); status.State != container.StateRunning || known != nil && !status.StartedAt.After(known.started) {
		return
	}
	limit := &fileLimit{engine: r.engine.negotiated.Load(), started: status.StartedAt}
	if inherited, known := openfiles.Inherited(status.ID, status.PID); known {
		// A sandbox asks for none, so those that it shows are the engine's default-ulimits.
		limit.ulimits = ulimitsFor(inherited, sandbox.HostConfig.Ulimits)
	}
	r.fileLimit.Store(limit)
}

func ulimitsFor(inherited openfiles.Limit, defaults []*dockercontainer.Ulimit) []*dockercontainer.Ulimit {
	raised := inherited.Raised()
	if raised == inherited || slices.ContainsFunc(defaults, func(u *dockercontainer.Ulimit) bool { return u != nil && u.Name == nofile }) {
		return nil
	}
	return []*dockercontainer.Ulimit{{Name: nofile, Soft: int64(raised.Soft), Hard: int64(raised.Hard)}}
}

// ulimits looks at the sandbox only if it must, since that waits for one that is starting.
func (r *Runtime) ulimits(ctx context.Context, sandbox container.ID) (ulimits []*dockercontainer.Ulimit, err error) {
	if r.knownFileLimit() == nil {
		_, err = r.inspect(ctx, roleSandbox, sandbox)
	}
	if limit := r.knownFileLimit(); limit != nil {
		ulimits = limit.ulimits
	}
	return ulimits, err
}
