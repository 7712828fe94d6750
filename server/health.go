package server

import "net/http"

func (a *api) healthz(c *call) error {
	if err := a.agent.Healthy(); err != nil {
		return statusErrorf(http.StatusServiceUnavailable, "%v", err)
	}
	c.reply.send(http.StatusOK, plainText, []byte("ok"))
	return nil
}
