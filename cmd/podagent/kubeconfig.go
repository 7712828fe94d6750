package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"podagent/cmd/podagent/internal/kubeconfig"
	"podagent/internal/host/cmdline"
	"podagent/internal/host/rootdir"
	"podagent/internal/httpapi/access"
)

const kubeconfigUsage = `usage: podagent kubeconfig [FLAGS]

Prints a kubeconfig for the agent on this machine. It holds the admin token,
which amounts to root on this machine, so keep it private:
  (umask 077; sudo podagent kubeconfig > ~/podagent.yaml)
  kubectl --kubeconfig ~/podagent.yaml get pods

`

func runKubeconfig(command cmdline.Command, args []string) int {
	flags := cmdline.NewFlagSet()
	options := kubeconfig.Options{Level: access.Admin}
	root := flags.String("root_dir", "", "the agent's -root_dir (default: as the agent's)")
	readOnly := flags.Bool("read_only", false, "use the read token in place of the admin token")
	flags.StringVar(&options.Server, "server", "", "`URL` by which kubectl reaches the agent, from another machine or through a tunnel")
	flags.BoolVar(&options.Link, "link", false, "name the files of the certificate and token in place of copying them, and so follow their renewal")
	err := cmdline.Parse(flags, args)
	switch {
	case err == nil && flags.NArg() > 0:
		err = errors.New("the kubeconfig goes to standard output, so redirect that to a file")
	case err == nil:
		err = options.Validate()
	}
	if err != nil {
		return command.Misused(err, kubeconfigUsage+cmdline.Defaults(flags))
	}
	if *readOnly {
		options.Level = access.Read
	}
	return command.Exit(writeKubeconfig(command.Stdout, *root, options))
}

func writeKubeconfig(out io.Writer, root string, options kubeconfig.Options) error {
	root, err := servedRoot(root)
	if err != nil {
		return err
	}
	text, err := kubeconfig.For(root, options)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("only the agent's user may read its tokens in %s: run this with sudo", root)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("no agent has served its API from %s: start or restart the agent, or give its -root_dir", root)
	case err != nil:
		return fmt.Errorf("%w; a restart of the agent writes its files anew", err)
	}
	_, err = out.Write(text)
	return err
}

// servedRoot falls back on the system's agent for a user who has none of their own.
func servedRoot(given string) (string, error) {
	given, err := findRootDir(given, installedFile())
	if err != nil {
		return "", err
	}
	if given != "" {
		return filepath.Abs(given)
	}
	own, err := rootdir.Default()
	if _, missing := os.Stat(own); err != nil || missing != nil {
		if _, missing := os.Stat(rootdir.System); missing == nil {
			return rootdir.System, nil
		}
	}
	return own, err
}
