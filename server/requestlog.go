package server

import (
	"net/url"
	"time"

	"podagent/internal/serving"
)

func logCall(c *call, err error, took time.Duration) {
	serving.Record{
		Request: c.request, Target: func() string { return loggedTarget(c) }, Caller: c.caller, Status: c.reply.status, Took: took,
		HasEffect: c.route != nil && c.route.effect != readsOnly, Err: err, ErrMayQuote: mayQuoteRequest(c),
	}.Log()
}

func mayQuoteRequest(c *call) bool {
	return c.route != nil && (c.route.effect == runsCommand || c.route.effect == writes && c.reply.status < 500)
}

// loggedTarget keeps only the route's own parameters, in case a token was put
// into another.
func loggedTarget(c *call) string {
	kept := url.Values{}
	if c.route != nil && c.route.effect != runsCommand {
		for _, name := range c.route.parameters {
			if values, ok := c.query[name]; ok {
				kept[name] = values
			}
		}
	}
	return (&url.URL{Path: c.request.URL.Path, RawQuery: kept.Encode()}).RequestURI()
}
