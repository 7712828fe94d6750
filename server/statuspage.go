package server

import (
	"cmp"
	"net/http"

	"podagent/server/internal/page"
)

func (a *api) statusPage(c *call) error {
	name := cmp.Or(c.vars["file"], page.Index)
	file, found := page.Open(name)
	// Its links are relative, so the page itself works only at the root.
	if !found || c.vars["file"] == page.Index {
		return statusErrorf(http.StatusNotFound, "no file %q: the status page is at /", name)
	}
	page.Protect(c.reply.Header())
	c.reply.send(http.StatusOK, file.ContentType, file.Content)
	return nil
}
