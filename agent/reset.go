package agent

import (
	"context"

	"podagent/agent/container"
	"podagent/agent/internal/reset"
)

// Reset stops and removes all that the agent of rootDir has in the runtime, and
// undoes its mounts. What is declared and all data on disk stay, so the next
// agent starts the pods again. No agent may be running. say gets a line for each
// step, one at a time. Reset goes on after a failure, and is safe to repeat.
func Reset(ctx context.Context, runtime container.Runtime, rootDir string, say func(line string)) error {
	return reset.All(ctx, runtime, rootDir, say)
}

// Shutdown stops the pods as Reset does, for a machine that is going down. It leaves
// their containers, with the logs, and their mounts.
func Shutdown(ctx context.Context, runtime container.Runtime, rootDir string, say func(line string)) error {
	return reset.Shutdown(ctx, runtime, rootDir, say)
}

// ResetFormer is Reset for some pods that were made before the root directory
// got its present path or runtime. Their owner was formerDir, as is runtime's.
func ResetFormer(ctx context.Context, runtime container.Runtime, rootDir, formerDir string, pods []container.Pod, say func(line string)) error {
	return reset.Former(ctx, runtime, rootDir, formerDir, pods, say)
}
