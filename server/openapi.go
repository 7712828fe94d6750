package server

import (
	_ "embed"
	"net/http"
)

//go:embed openapi.yaml
var openAPI []byte

func (a *api) describeAPI(c *call) error {
	c.reply.send(http.StatusOK, "application/yaml", openAPI)
	return nil
}
