package server

import (
	_ "embed"
	"net/http"

	"podagent/internal/httpapi/serving"
)

//go:embed openapi.yaml
var openAPI []byte

func (a *api) describeAPI(c *call) error {
	serving.Send(c.reply, http.StatusOK, "application/yaml", openAPI)
	return nil
}
