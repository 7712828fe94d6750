package agent

import (
	"context"

	"podagent/agent/internal/services"
)

// Ping returns nil once the loops that all pods depend on have taken a turn and
// their locks were free. Neither waits for the runtime, so unlike Healthy it
// tells of the agent alone. A lock that is never freed blocks it for good.
func (a *Agent) Ping(ctx context.Context) error {
	for _, loop := range []signal{a.dueMoved, a.fleet.stirred} {
		// A signal holds one raise, so the second fits only once its loop has taken one.
		for range 2 {
			select {
			case loop <- struct{}{}:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.fleet.anyLeaving()
	a.monitor.checked()
	return nil
}

// CheckServices says why this process could not give a Service its rules, or nil.
func CheckServices() error { return services.CheckKernel() }
