package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"podagent/agent"
	"podagent/dockertools"
	"podagent/internal/rootdir"
)

const resetUsage = `usage: podagent reset [FLAGS]

Stops this agent's pods gracefully, and removes its containers, network and
mounts. Manifests, claims and all else on disk stay, so the pods return when the
agent next starts. Stop the agent first.
`

func runReset(args []string, stdout, stderr io.Writer) int {
	s, code := parseCommand("reset", resetUsage, args, stdout, stderr)
	if s == nil {
		return code
	}
	s.warn(stderr)
	if err := s.reset(context.Background(), stdout); err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			printLine(stderr, "podagent reset: %s", line)
		}
		return exitFailed
	}
	printLine(stdout, "Kept the manifests, and the data in %s. The pods return when the agent next starts.", s.agent.RootDir)
	return 0
}

func (s *settings) reset(ctx context.Context, out io.Writer) (err error) {
	if s.agent.RootDir, err = rootdir.Find(s.agent.RootDir); err != nil {
		return fmt.Errorf("cannot use the root directory: %w", err)
	}
	if pid := rootdir.Holder(s.agent.RootDir); pid != 0 {
		return fmt.Errorf("the agent of %s is running as process %d, and would start the pods again; stop it first (systemctl stop podagent)", s.agent.RootDir, pid)
	}
	// Containers can outlive their root directory, which is then not made again.
	if _, err := os.Stat(s.agent.RootDir); err == nil {
		root, err := rootdir.Lock(s.agent.RootDir)
		if err != nil {
			return err
		}
		defer root.Unlock()
	}
	runtime, err := s.openRuntime()
	if err != nil {
		return err
	}
	defer func() { _ = runtime.Close() }()
	version, err := runtime.Version(ctx)
	if err != nil {
		return err
	}
	printLine(out, "Resetting the agent of %s on %s. Each pod gets its grace period.", s.agent.RootDir, version.Name)
	if err := agent.Reset(ctx, runtime, s.agent.RootDir, func(line string) { printLine(out, "%s", line) }); err != nil {
		return err
	}
	if docker, isDocker := runtime.(*dockertools.Runtime); isDocker {
		return removeNetwork(ctx, docker, out)
	}
	printLine(out, "left the runtime's own CNI network, with any addresses kept for Services")
	return nil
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
	printLine(out, "removed the network %s", name)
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
