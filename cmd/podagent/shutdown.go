package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"

	"podagent/agent"
	"podagent/internal/host/cmdline"
	"podagent/internal/host/orphans"
)

const shutdownUsage = `usage: podagent shutdown [FLAGS]

Stops this agent's pods in order, each with its hooks and its grace period, and
removes nothing. They return when the agent next starts. Stop the agent first.
Under systemd, podagent-shutdown.service runs this when the machine goes down.

`

// runShutdown reads no setting but the root directory, so that a slip in another does not cost the pods their order.
func runShutdown(command cmdline.Command, args []string) int {
	flags := cmdline.NewFlagSet()
	root := flags.String("root_dir", "", "the agent's -root_dir (default: as the agent's)")
	err := cmdline.Parse(flags, args)
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if err = cmp.Or(err, flag.Set("logtostderr", "true")); err != nil {
		return command.Misused(err, shutdownUsage+cmdline.Defaults(flags))
	}
	return command.ExitLines(shutDown(context.Background(), *root, command.Stdout))
}

func shutDown(ctx context.Context, root string, out io.Writer) (err error) {
	var s settings
	if s.agent.RootDir, err = findRootDir(root, installedFile()); err != nil {
		return err
	}
	unlock, err := s.keepAgentOut()
	if err != nil {
		return err
	}
	defer unlock()
	// The pods are in the engine that the agent last reached, whatever has been edited since.
	last, _ := orphans.LastEngine(s.agent.RootDir)
	engine := cmp.Or(last, s.engine())
	runtime, err := s.openAs(engine, s.agent.RootDir)
	if err != nil {
		return err
	}
	defer func() { _ = runtime.Close() }()
	cmdline.PrintLine(out, "Stopping the pods of %s in the engine at %s. Each gets its grace period.", s.agent.RootDir, engine.Endpoint)
	return agent.Shutdown(ctx, runtime, s.agent.RootDir, func(line string) { cmdline.PrintLine(out, "%s", line) })
}
