package critools

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/golang/glog"

	"podagent/agent/container"
	"podagent/internal/runtimes/execkill"
)

// startWindow is how long after its call a command's process is taken to start
// at the latest. A later one is somebody else's.
const startWindow = 30 * execkill.Second

// commands holds the calls under way. CRI has no way to kill a command and does
// not tell its PID, so it is found by its arguments and the time of its start.
type commands struct {
	mu      sync.Mutex
	running map[commandKey]*execGroup
}

type commandKey struct {
	in        container.ID
	arguments string
}

// groupPatience is how long an abandoned call stays for the sake of its group.
const groupPatience = 2 * time.Second

// execGroup is overlapping calls whose processes cannot be told apart.
type execGroup struct {
	calls       int
	first, last execkill.Moment
	// abandoned counts the calls that have left with their command still running.
	abandoned int
	// ended is closed when all have left, and the abandoned ones have been killed.
	ended chan struct{}
}

// enterCommand notes a call. An abandoned one is killed when the last of its group
// leaves. It waits a while for that, since its end makes the runtime orphan its children.
func (r *Runtime) enterCommand(id container.ID, command []string) (leave func(ctx context.Context, abandoned bool)) {
	c, key := &r.commands, commandKey{id, strings.Join(command, "\x00")}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == nil {
		c.running = map[commandKey]*execGroup{}
	}
	group := c.running[key]
	if group == nil {
		group = &execGroup{first: execkill.Now(), ended: make(chan struct{})}
		c.running[key] = group
	}
	group.calls, group.last = group.calls+1, execkill.Now()
	return func(ctx context.Context, abandoned bool) {
		c.mu.Lock()
		if group.calls--; abandoned {
			group.abandoned++
		}
		last, until := group.calls == 0, min(execkill.Now(), group.last+startWindow)
		if last {
			delete(c.running, key)
		}
		c.mu.Unlock()
		switch {
		case last:
			if group.abandoned > 0 {
				r.killCommand(ctx, id, execkill.Calls{Command: command, Count: group.abandoned, Since: group.first, Until: until})
			}
			close(group.ended)
		case abandoned:
			select {
			case <-group.ended:
			case <-time.After(min(groupPatience, r.tidyTimeout)):
			}
		}
	}
}

// in lists the calls under way in a container.
func (c *commands) in(id container.ID) (calls []execkill.Calls) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, group := range c.running {
		if key.in == id {
			calls = append(calls, execkill.Calls{Command: strings.Split(key.arguments, "\x00"), Count: group.calls + group.abandoned, Since: group.first})
		}
	}
	return calls
}

func (r *Runtime) killCommand(ctx context.Context, id container.ID, own execkill.Calls) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.tidyTimeout)
	defer cancel()
	more, err := r.containerDetails(ctx, id)
	if inside := execkill.InCgroupOf(id); err == nil {
		for _, leader := range execkill.Find(own, func() []execkill.Calls { return r.commands.in(id) }, more.PID, inside) {
			err = errors.Join(err, execkill.Kill(leader, more.PID, inside))
		}
	}
	if err != nil {
		glog.V(1).Infof("Cannot kill all of a command in container %.12s: %v", id, err)
	}
}
