package server

import (
	"net/http"

	"podagent/internal/access"
	"podagent/server/internal/kube"
)

// kubeRoute makes a row for one request to the Kubernetes view, which then
// passes the same checks as every other.
func (a *api) kubeRoute(r *http.Request) *route {
	matched := a.view.Match(r)
	row := &route{level: matched.Level, debugging: matched.Debugging, parameters: matched.Logged, maxBody: matched.MaxBody}
	switch matched.Effect {
	case kube.Writes:
		row.effect = writes
	case kube.RunsCommand:
		row.effect = runsCommand
	}
	row.handle = func(a *api, c *call) error {
		// The view has a limit of its own for the read token, which must not use up these.
		if matched.Lasting && c.caller.Level == access.Admin {
			if err := a.followers.Take("watches and streams"); err != nil {
				return err
			}
			defer a.followers.Release()
			if matched.Level != access.Admin {
				// Every connection that is never cut needs one of these, or they could fill the server.
				if err := a.adminCalls.Take("administrative calls"); err != nil {
					return err
				}
				defer a.adminCalls.Release()
			}
			a.connections.Trust(c.request)
			if matched.Debugging {
				// A pager may stop reading a log for hours; TCP keep-alives find a dead client.
				c.reply.writeTimeout = 0
			}
		}
		return matched.Serve(c.reply, c.caller, c.body)
	}
	return row
}

func writeKubeError(r *reply, err error) {
	status := statusOf(err)
	if status == http.StatusUnauthorized {
		r.Header().Set("WWW-Authenticate", "Bearer")
	}
	kube.WriteError(r, err, status)
}
