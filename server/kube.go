package server

import (
	"podagent/internal/httpapi/access"
	"podagent/server/internal/kube"
)

// kubeRoute makes a row for one request to the Kubernetes view, which then
// passes the same checks as every other.
func kubeRoute(matched kube.Call) *route {
	row := &route{level: matched.Level, debugging: matched.Debugging, effect: matched.Effect, parameters: matched.Logged, maxBody: matched.MaxBody, kubernetes: true}
	row.handle = func(a *api, c *call) error {
		// The view has a limit of its own for the read token, which must not use up these.
		if matched.LongRunning && c.caller.Level == access.Admin {
			if err := a.longRunning.Take("watches and streams"); err != nil {
				return err
			}
			defer a.longRunning.Release()
			// On an admin's route the connection is trusted already.
			if matched.Level != access.Admin {
				release, err := a.connections.Trust(c.request, "administrative calls")
				if err != nil {
					return err
				}
				defer release()
			}
			if matched.Debugging {
				// A pager may stop reading a log for hours; TCP keep-alives find a dead client.
				c.reply.WriteTimeout = 0
			}
		}
		return matched.Serve(c.reply, c.caller, c.body)
	}
	return row
}
