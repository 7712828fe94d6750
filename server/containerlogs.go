package server

import (
	"cmp"
	"time"

	"podagent/agent/container"
	"podagent/internal/httpapi/serving"
)

func (a *api) containerLogs(c *call) error {
	options, previous, err := logOptions(c.query)
	if err != nil {
		return err
	}
	pod, err := a.findPod(c, c.podInPath())
	if err != nil {
		return err
	}
	if options.Follow {
		if err := a.longRunning.Take("followed logs"); err != nil {
			return err
		}
		defer a.longRunning.Release()
	}
	ctx := c.request.Context()
	log, err := a.agent.Logs(ctx, pod, c.vars["container"], previous, options)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	if options.Follow {
		// A pager may stop reading for hours; TCP keep-alives find a dead client.
		c.reply.WriteTimeout = 0
	}
	return serving.SendLog(ctx, c.reply, log, options.Follow)
}

func logOptions(q query) (options container.LogOptions, previous bool, err error) {
	// Early clients send an empty tail for all.
	if tail := q.Get("tail"); tail != "" && tail != "all" {
		options.Tail = new(int)
		err = q.integer("tail", 0, "a number of lines, or all", options.Tail)
	}
	var seconds int
	err = cmp.Or(err,
		q.boolean("follow", &options.Follow),
		q.boolean("timestamps", &options.Timestamps),
		q.boolean("previous", &previous),
		q.integer("sinceSeconds", 1, "a number of seconds above zero", &seconds),
	)
	if seconds > 0 {
		options.Since = time.Now().Add(-time.Duration(seconds) * time.Second)
	}
	return options, previous, err
}
