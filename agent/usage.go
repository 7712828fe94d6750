package agent

import (
	"context"

	"podagent/agent/usage"
)

// Usage returns what the machine and all that runs on it use now, with CPU
// rates. It waits half a second if nobody has asked lately.
func (a *Agent) Usage(ctx context.Context) (*usage.Snapshot, error) { return a.survey.Current(ctx) }
