package server

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/golang/glog"

	"podagent/internal/access"
	"podagent/internal/safetext"
)

// maxLoggedText keeps a caller from filling the disk with long paths.
const maxLoggedText = 512

// logCall always logs what has an effect and what access refused. Other failed
// reads take -v=1 and the rest -v=2, because monitors repeat them all day.
func logCall(c *call, err error, took time.Duration) {
	var refusal *access.Refusal
	refused := errors.As(err, &refusal)
	verbosity := glog.Level(2)
	switch {
	case refused || c.route != nil && c.route.effect != readsOnly:
		verbosity = 0
	case err != nil:
		verbosity = 1
	}
	if !glog.V(verbosity) {
		return
	}
	line := fmt.Sprintf("%s %d in %s, from %s (%s)", clip(c.request.Method+" "+loggedTarget(c)), c.reply.status,
		took.Round(10*time.Microsecond), c.request.RemoteAddr, c.caller.Name)
	// Other errors may quote a manifest or a command.
	if refused || err != nil && !mayQuoteRequest(c) {
		line += ": " + clip(err.Error())
	}
	glog.Info(line)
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

func clip(text string) string {
	if len(text) > maxLoggedText {
		text = text[:maxLoggedText] + "..."
	}
	return safetext.Line(text)
}
