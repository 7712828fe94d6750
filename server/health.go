package server

import (
	"net/http"

	"podagent/internal/httpapi/serving"
)

func (a *api) healthz(c *call) error {
	if err := a.agent.Healthy(); err != nil {
		return serving.Errorf(http.StatusServiceUnavailable, "%v", err)
	}
	serving.Send(c.reply, http.StatusOK, serving.PlainText, []byte("ok"))
	return nil
}
