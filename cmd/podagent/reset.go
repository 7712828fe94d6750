package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"podagent/agent"
	"podagent/dockertools"
	"podagent/internal/host/cmdline"
	"podagent/internal/host/rootdir"
)

const resetUsage = `usage: podagent reset [FLAGS]

Stops this agent's pods gracefully, and removes its containers, network and
mounts. Manifests, claims and all else on disk stay, so the pods return when the
agent next starts. That includes the pods that it started before its root
directory was moved. Stop the agent first.
`

func runReset(command cmdline.Command, args []string) int {
	s, err := parseSettings(args, installedFile())
	if err != nil {
		return command.Misused(err, resetUsage+settingsHelp)
	}
	s.warn(command.Stderr)
	if err := s.reset(context.Background(), command.Stdout); err != nil {
		return command.ExitLines(err)
	}
	cmdline.PrintLine(command.Stdout, "Kept the manifests, and the data in %s. The pods return when the agent next starts.", s.agent.RootDir)
	return 0
}

func (s *settings) reset(ctx context.Context, out io.Writer) error {
	unlock, err := s.keepAgentOut()
	if err != nil {
		return err
	}
	defer unlock()
	runtime, err := s.openRuntime()
	if err != nil {
		return err
	}
	defer func() { _ = runtime.Close() }()
	version, err := runtime.Version(ctx)
	if err != nil {
		return err
	}
	cmdline.PrintLine(out, "Resetting the agent of %s on %s. Each pod gets its grace period.", s.agent.RootDir, version.Name)
	say := func(line string) { cmdline.PrintLine(out, "%s", line) }
	found, err := s.findOrphans(ctx, runtime)
	if err != nil {
		return err
	}
	for _, group := range found.groups {
		if err := s.removeOrphans(ctx, group, say); err != nil {
			return err
		}
	}
	if err := agent.Reset(ctx, runtime, s.agent.RootDir, say); err != nil {
		return errors.Join(err, s.checkNoOrphans(ctx, runtime))
	}
	if docker, isDocker := runtime.(*dockertools.Runtime); isDocker {
		err = removeNetwork(ctx, docker, out)
	}
	return errors.Join(err, s.checkNoOrphans(ctx, runtime))
}

// keepAgentOut resolves the root directory, and locks it.
func (s *settings) keepAgentOut() (unlock func(), err error) {
	if s.agent.RootDir, err = rootdir.Find(s.agent.RootDir); err != nil {
		return nil, fmt.Errorf("cannot use the root directory: %w", err)
	}
	if pid := rootdir.Holder(s.agent.RootDir); pid != 0 {
		return nil, fmt.Errorf("the agent of %s is running as process %d, and would start the pods again; stop it first (systemctl stop podagent)", s.agent.RootDir, pid)
	}
	// Containers can outlive their root directory, which is then not made again.
	if _, err := os.Stat(s.agent.RootDir); err != nil {
		return func() {}, nil //nolint:nilerr // There is nothing to lock.
	}
	root, err := rootdir.Lock(s.agent.RootDir)
	if err != nil {
		return nil, err
	}
	return root.Unlock, nil
}

func removeNetwork(ctx context.Context, docker *dockertools.Runtime, out io.Writer) error {
	name, err := docker.Network(ctx)
	if err != nil || name == "" {
		return err
	}
	if err := docker.RemoveNetwork(ctx); err != nil {
		return err
	}
	left, err := docker.Network(ctx)
	if err != nil {
		return err
	}
	if left != "" {
		return explainLeftNetwork(ctx, docker, name)
	}
	cmdline.PrintLine(out, "removed the network %s", name)
	return nil
}

// explainLeftNetwork looks for itself, as Docker also calls a network in use
// when it has only miscounted the endpoints.
func explainLeftNetwork(ctx context.Context, docker *dockertools.Runtime, name string) error {
	users, err := docker.NetworkUsers(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("left the network %s, which Docker refuses to remove: %w", name, err)
	case len(users) == 0:
		return fmt.Errorf("left the network %s, which Docker refuses to remove although no container runs on it; `docker network rm %[1]s` gives its reason", name)
	default:
		return fmt.Errorf("left the network %s, which other containers use: %s", name, strings.Join(users, ", "))
	}
}
