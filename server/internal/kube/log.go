package kube

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
)

func (v *View) podLog(r *request) error {
	options, optionsErr := r.logOptions()
	limit, limitErr := r.atLeast("limitBytes", 1, 64)
	pod, name, podErr := v.liveContainer(r)
	if err := cmp.Or(optionsErr, limitErr, podErr); err != nil {
		return err
	}
	ctx := r.Context()
	log, err := v.agent.Logs(ctx, pod, name, r.flag("previous"), options)
	if err != nil {
		return asBadRequest(err)
	}
	defer func() { _ = log.Close() }()
	var text io.Reader = log
	if limit != nil {
		text = io.LimitReader(log, *limit)
	}

	r.reply.Header().Set("Content-Type", "text/plain; charset=utf-8")
	out := flushingWriter{r.reply}
	if options.Follow {
		// The log may be silent for hours, and the client waits for the headers.
		if _, err := out.Write(nil); err != nil {
			return err
		}
	}
	sent, err := io.Copy(out, text)
	if err != nil && (!options.Follow || ctx.Err() == nil) {
		return fmt.Errorf("cannot send the log: %w", err)
	}
	if sent == 0 && !options.Follow {
		r.reply.WriteHeader(http.StatusOK)
	}
	return nil
}

func (r *request) logOptions() (container.LogOptions, error) {
	options := container.LogOptions{Follow: r.flag("follow"), Timestamps: r.flag("timestamps")}
	tail, tailErr := r.atLeast("tailLines", 0, 32)
	// In 32 bits, seconds cannot overflow a duration.
	seconds, secondsErr := r.atLeast("sinceSeconds", 1, 32)
	if err := cmp.Or(tailErr, secondsErr); err != nil {
		return options, err
	}
	if stream := r.query.Get("stream"); stream != "" && stream != corev1.LogStreamAll {
		return options, badRequestf("cannot use stream=%q: stdout and stderr are served only together", stream)
	}
	if tail != nil {
		options.Tail = new(int(*tail))
	}
	switch {
	case seconds != nil && r.query.Has("sinceTime"):
		return options, badRequestf("sinceSeconds and sinceTime exclude each other")
	case seconds != nil:
		options.Since = time.Now().Add(-time.Duration(*seconds) * time.Second)
	case r.query.Has("sinceTime"):
		var err error
		if options.Since, err = time.Parse(time.RFC3339, r.query.Get("sinceTime")); err != nil {
			return options, badRequestf("cannot use sinceTime=%q: want a time such as 2030-01-02T15:04:05Z", r.query.Get("sinceTime"))
		}
	}
	return options, nil
}

type flushingWriter struct{ to http.ResponseWriter }

func (w flushingWriter) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(w.to).Flush()
}
