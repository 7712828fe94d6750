package serving

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/golang/glog"

	"podagent/internal/common/safetext"
)

// Recovering turns a panic of serve into an error that is safe to show, and logs it as of what.
func Recovering(what string, serve func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			glog.Errorf("Panic serving %q: %s\n%s", what, safetext.Line(fmt.Sprint(cause)), debug.Stack())
			err = errors.New("internal error: the server's log has the details")
		}
	}()
	return serve()
}
