package server

import "podagent/server/internal/page"

func (a *api) statusPage(c *call) error { return page.Serve(c.reply, c.vars["file"]) }
