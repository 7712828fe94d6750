package main

import (
	"context"
	"errors"
	"io"
	"slices"

	"podagent/agent"
	"podagent/internal/host/cmdline"
)

// reportOnce waits for the pods to start, and prints a line for each of them
// and for each error in a manifest.
func reportOnce(ctx context.Context, pods *agent.Agent, out io.Writer) error {
	unsettled := pods.WaitStarted(ctx)
	failed := len(unsettled) > 0
	for _, manifest := range pods.Manifests() {
		for _, problem := range manifest.Errors {
			cmdline.PrintLine(out, "error: %s", problem)
			failed = true
		}
	}
	for _, object := range unsettled {
		cmdline.PrintLine(out, "%s: failed: %s: %s", object.Object, object.Reason, object.Message)
	}
	for _, pod := range pods.Pods() {
		name := pod.Namespace + "/" + pod.Name
		if !slices.ContainsFunc(unsettled, func(u agent.Unsettled) bool { return u.Object == name }) {
			cmdline.PrintLine(out, "%s: %s", name, pod.Object.Status.Phase)
		}
	}
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case failed:
		return errors.New("not everything has started")
	}
	return nil
}
