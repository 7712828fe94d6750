package server

import (
	"bytes"
	"context"
	"net/http"
	"strings"

	"podagent/agent"
	"podagent/internal/httpapi/serving"
)

func (a *api) listManifests(c *call) error {
	return sendList(c, a.agent.Manifests(), func(m *agent.Manifest) {
		m.Objects, m.Errors, m.Warnings = orEmpty(m.Objects), orEmpty(m.Errors), orEmpty(m.Warnings)
	})
}

func postManifests(mode agent.PostMode) handler {
	return func(a *api, c *call) error {
		post := agent.Post{Mode: mode, Body: c.body}
		if err := c.query.boolean("dryRun", &post.DryRun); err != nil {
			return err
		}
		if len(post.Body) == 0 {
			return serving.Errorf(http.StatusBadRequest, "the body is empty: send a manifest, as with curl --data-binary @pod.yaml")
		}
		if strings.HasPrefix(c.request.Header.Get("Content-Type"), "multipart/") || isFileName(post.Body) {
			return serving.Errorf(http.StatusBadRequest, "the body is a form or a file's name: send the file itself, as with curl --data-binary @pod.yaml")
		}
		return a.write(c, post.DryRun, func(ctx context.Context) (agent.Outcome, error) {
			return a.agent.Post(ctx, post)
		})
	}
}

// isFileName spots the body that curl sends when the @ is left out.
func isFileName(body []byte) bool {
	return !bytes.ContainsAny(body, ":\n[{") && bytes.Contains(body, []byte("."))
}
