package kube

import (
	"cmp"
	"errors"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent"
	"podagent/agent/container"
	"podagent/internal/httpapi/serving"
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
	if errors.Is(err, agent.ErrNotFound) || errors.Is(err, container.ErrNotFound) || errors.Is(err, container.ErrNotRunning) {
		// 404 is kept for a missing pod, which is how clients read it.
		return badRequestf("%v", err)
	} else if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	var text io.Reader = log
	if limit != nil {
		text = io.LimitReader(log, *limit)
	}
	return serving.SendLog(ctx, r.reply, text, options.Follow)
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
