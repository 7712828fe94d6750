package critools

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/golang/glog"

	"podagent/agent/container"
	"podagent/internal/execkill"
)

// startWindow is how long after its call a command's process is taken to start
// at the latest. A later one is somebody else's.
const startWindow = 30 * execkill.Second

// commands holds the calls under way. CRI has no way to kill a command and does
// not tell its PID, so it is found by its arguments and the time of its start.
type commands struct {
	mu      sync.Mutex
	running map[commandKey]*twins
}

type commandKey struct {
	in        container.ID
	arguments string
}

// twins are overlapping calls whose processes cannot be told apart.
type twins struct {
	calls       int
	first, last execkill.Moment
	abandoned   bool
}

// enterCommand notes a call. An abandoned one is killed when the last of its twins leaves.
func (r *Runtime) enterCommand(id container.ID, command []string) (leave func(ctx context.Context, abandoned bool)) {
	c, key := &r.commands, commandKey{id, strings.Join(command, "\x00")}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == nil {
		c.running = map[commandKey]*twins{}
	}
	group := c.running[key]
	if group == nil {
		group = &twins{first: execkill.Now()}
		c.running[key] = group
	}
	group.calls, group.last = group.calls+1, execkill.Now()
	return func(ctx context.Context, abandoned bool) {
		c.mu.Lock()
		group.calls, group.abandoned = group.calls-1, group.abandoned || abandoned
		if group.calls == 0 {
			delete(c.running, key)
		}
		due, until := group.calls == 0 && group.abandoned, min(execkill.Now(), group.last+startWindow)
		c.mu.Unlock()
		if due {
			r.killCommand(ctx, id, command, group.first, until)
		}
	}
}

func (r *Runtime) killCommand(ctx context.Context, id container.ID, command []string, since, until execkill.Moment) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.tidyTimeout)
	defer cancel()
	more, err := r.containerDetails(ctx, id)
	if inside := execkill.InCgroupOf(id); err == nil {
		for _, leader := range execkill.Find(command, since, until, more.PID, inside) {
			err = errors.Join(err, execkill.Kill(leader, more.PID, inside))
		}
	}
	if err != nil {
		glog.V(1).Infof("Cannot kill all of a command in container %.12s: %v", id, err)
	}
}
