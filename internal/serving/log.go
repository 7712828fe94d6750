package serving

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/golang/glog"

	"podagent/internal/access"
	"podagent/internal/safetext"
)

// maxLoggedText keeps a caller from filling the disk with long paths.
const maxLoggedText = 512

// Record is a request that has been answered.
type Record struct {
	Request *http.Request
	// Target gives the path, with as much of the query as is safe to log.
	Target    func() string
	Caller    access.Caller
	Status    int
	Took      time.Duration
	HasEffect bool
	Err       error
	// ErrMayQuote keeps an error out of the log that may hold part of a manifest or a command.
	ErrMayQuote bool
}

// Log always logs what has an effect and what access refused. Other failed
// reads take -v=1 and the rest -v=2, because monitors repeat them all day.
func (r Record) Log() {
	_, refused := errors.AsType[*access.Refusal](r.Err)
	verbosity := glog.Level(2)
	switch {
	case refused || r.HasEffect:
		verbosity = 0
	case r.Err != nil:
		verbosity = 1
	}
	if !glog.V(verbosity) {
		return
	}
	line := fmt.Sprintf("%s %d in %s, from %s (%s)", clip(r.Request.Method+" "+r.Target()), r.Status,
		r.Took.Round(10*time.Microsecond), r.Request.RemoteAddr, r.Caller.Name)
	if refused || r.Err != nil && !r.ErrMayQuote {
		line += ": " + clip(r.Err.Error())
	}
	glog.Info(line)
}

func clip(text string) string {
	if len(text) > maxLoggedText {
		text = text[:maxLoggedText] + "..."
	}
	return safetext.Line(text)
}
