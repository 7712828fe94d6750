package worker

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/status"
)

// Kubernetes' bounds on the log that stands in for a termination message.
const fallbackLines, fallbackBytes = 80, 2048

// logPatience bounds how long reading that log may delay a restart.
const logPatience = 2 * time.Second

// readExits takes the termination message of each run that has just exited.
func (l *loop) readExits(ctx context.Context) {
	version := l.versions.applied
	for i := range l.observed.Runs {
		run := &l.observed.Runs[i]
		if run.Running() || run.ExitRead || version == nil {
			continue
		}
		message := l.secrets.Redact(l.volumes.TerminationMessage(run.Name, run.Hash, run.Attempt))
		spec := version.Container(run.Name)
		if message == "" && run.ExitCode != 0 && spec != nil && spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
			message = l.secrets.Redact(l.logTail(ctx, run.ID))
			message = message[max(len(message)-fallbackBytes, 0):]
		}
		// Valid text reads back from the record as it was written.
		run.TerminationMessage = strings.ToValidUTF8(message, "\ufffd")
		run.Message, run.ExitRead = l.secrets.Redact(run.Message), true
	}
}

func (l *loop) logTail(ctx context.Context, id container.ID) string {
	ctx, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	stream, err := l.Runtime.Logs(ctx, id, container.LogOptions{Tail: new(fallbackLines)})
	if err != nil {
		return ""
	}
	defer stream.Close()
	// Runtimes split lines at 16 KiB, so this holds them all.
	tail, _ := io.ReadAll(io.LimitReader(stream, 2<<20))
	return string(tail)
}

// announceExits records each exit that the agent did not cause, once.
func (l *loop) announceExits(before plan.Observed) {
	for _, run := range l.observed.Runs {
		known := slices.ContainsFunc(before.Runs, func(old plan.Run) bool { return old.ID == run.ID && !old.Running() })
		if known || run.Running() || l.operations.stopping(run.ID) {
			continue
		}
		subject := l.events.Container(run.Name)
		if run.Stop == "" && run.Failed() {
			subject.Warningf("Exited", "%s", status.DescribeExit(run))
		} else if run.Stop == "" {
			subject.Normalf("Exited", "%s", status.DescribeExit(run))
		}
		if outlook := l.plan.Outlooks[run.Name]; outlook.Stage == plan.BackingOff {
			subject.Warningf("BackOff", "restarting after a back-off of %s", outlook.Delay)
		}
	}
}
