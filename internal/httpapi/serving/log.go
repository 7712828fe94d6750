package serving

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/golang/glog"

	"podagent/internal/common/safetext"
	"podagent/internal/httpapi/access"
)

// maxLoggedText keeps a caller from filling the disk with long paths.
const maxLoggedText = 512

// Effect is what a route does beside answering.
type Effect int

const (
	// ReadsOnly changes nothing.
	ReadsOnly Effect = iota
	// Writes changes what runs or is stored.
	Writes
	// RunsCommand is closed to browsers, and its query is never logged.
	RunsCommand
)

// Record is a request that has been answered.
type Record struct {
	Request *http.Request
	Effect  Effect
	// Of Query, only the route's own Parameters are logged, in case a token was put into another.
	Query      url.Values
	Parameters []string
	Caller     access.Caller
	Status     int
	Took       time.Duration
	Err        error
}

// Log always logs what has an effect and what access refused. Other failed
// reads take -v=1 and the rest -v=2, because monitors repeat them all day.
func (r Record) Log() {
	_, refused := errors.AsType[*access.Refusal](r.Err)
	verbosity := glog.Level(2)
	switch {
	case refused || r.Effect != ReadsOnly:
		verbosity = 0
	case r.Err != nil:
		verbosity = 1
	}
	if !glog.V(verbosity) {
		return
	}
	line := fmt.Sprintf("%s %d in %s, from %s (%s)", clip(r.Request.Method+" "+r.target()), r.Status,
		r.Took.Round(10*time.Microsecond), r.Request.RemoteAddr, r.Caller.Name)
	// Such an error may hold part of a command or a manifest.
	mayQuote := r.Effect == RunsCommand || r.Effect == Writes && r.Status < http.StatusInternalServerError
	if refused || r.Err != nil && !mayQuote {
		line += ": " + clip(r.Err.Error())
	}
	glog.Info(line)
}

func (r Record) target() string {
	kept := url.Values{}
	if r.Effect != RunsCommand {
		for _, name := range r.Parameters {
			kept[name] = r.Query[name]
		}
	}
	return (&url.URL{Path: r.Request.URL.Path, RawQuery: kept.Encode()}).RequestURI()
}

func clip(text string) string {
	if len(text) > maxLoggedText {
		text = text[:maxLoggedText] + "..."
	}
	return safetext.Line(text)
}
