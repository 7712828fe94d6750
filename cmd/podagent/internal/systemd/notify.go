// Package systemd speaks to the service manager, and reads its environment
// files as it does. With no manager, its notices do nothing.
package systemd

import (
	"context"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/golang/glog"

	"podagent/internal/common/backoff"
	"podagent/internal/common/safetext"
)

// statusEvery is how stale the line in `systemctl status` may get.
const statusEvery = 5 * time.Second

// Service is a daemon as its manager sees it.
type Service interface {
	// Ping returns nil once the daemon has shown that it still works, and an
	// error when ctx ends first.
	Ping(ctx context.Context) error
	// Status is one line for people.
	Status() string
}

// Supervise says that the service is ready, and then keeps its status and the
// watchdog up to date until ctx ends, when it says that the service is stopping.
func Supervise(ctx context.Context, service Service) {
	// A manager that misses this kills the service, so it does not wait for Status.
	if ctx.Err() != nil || !notify(daemon.SdNotifyReady) {
		return
	}
	defer notify(daemon.SdNotifyStopping + "\nSTATUS=Stopping; pods keep running")
	limit, err := daemon.SdWatchdogEnabled(false)
	if err != nil {
		glog.Warningf("cannot use systemd's watchdog: %s", safetext.Line(err.Error()))
	}
	interval := statusEvery
	if limit > 0 {
		interval = min(interval, limit/4)
	}
	for shown := ""; service.Ping(ctx) == nil; {
		if limit > 0 {
			notify(daemon.SdNotifyWatchdog)
		}
		// A line break would begin another notice.
		if status := safetext.Line(service.Status()); status != shown && notify("STATUS="+status) {
			shown = status
		}
		if !backoff.Sleep(ctx, interval) {
			return
		}
	}
}

// notify reports whether there is a manager.
func notify(state string) bool {
	sent, err := daemon.SdNotify(false, state)
	if err != nil {
		glog.Warningf("cannot notify systemd: %s", safetext.Line(err.Error()))
	}
	return sent || err != nil
}
