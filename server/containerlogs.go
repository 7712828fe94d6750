package server

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"time"

	"podagent/agent/container"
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
		if err := a.followers.Take("followed logs"); err != nil {
			return err
		}
		defer a.followers.Release()
	}
	ctx := c.request.Context()
	log, err := a.agent.Logs(ctx, pod, c.vars["container"], previous, options)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	c.reply.Header().Set("Content-Type", plainText)
	if options.Follow {
		// A pager may stop reading for hours; TCP keep-alives find a dead client.
		c.reply.writeTimeout = 0
		// The log may be silent for as long, so the headers go out now.
		if _, err := (logWriter{c.reply}).Write(nil); err != nil {
			return err
		}
	}
	_, err = io.Copy(logWriter{c.reply}, log)
	if err != nil && (!options.Follow || ctx.Err() == nil) {
		return fmt.Errorf("cannot send the log: %w", err)
	}
	if c.reply.status == 0 {
		c.reply.WriteHeader(http.StatusOK)
	}
	return nil
}

func logOptions(q query) (options container.LogOptions, previous bool, err error) {
	// Early clients send an empty tail for all.
	if tail := q.text("tail"); tail != "" && tail != "all" {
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

// logWriter flushes each write. It begins the reply only with the first, so a
// log that fails at once still gets a proper error.
type logWriter struct{ reply *reply }

func (w logWriter) Write(p []byte) (int, error) {
	if w.reply.status == 0 {
		w.reply.WriteHeader(http.StatusOK)
	}
	n, err := w.reply.Write(p)
	if err != nil {
		return n, err
	}
	return n, w.reply.flush()
}
