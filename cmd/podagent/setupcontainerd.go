package main

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"podagent/cmd/podagent/internal/setup"
	"podagent/cmd/podagent/internal/systemd"
	"podagent/internal/host/cmdline"
	"podagent/internal/runtimes/containerdconfig"
)

const setupContainerdUsage = `usage: podagent setup-containerd [-dry_run] [FLAGS]

Makes containerd ready to run pods: turns CRI on, chooses the systemd cgroup
driver, restarts containerd and imports the sandbox image. Where there is no pod
network, it installs this program as the CNI plugin. It changes only what is
lacking, keeps a copy of config.toml, and stops no container.

`

// smallestPodSubnet leaves room for a few pods and Services.
const smallestPodSubnet = 28

func runSetupContainerd(command cmdline.Command, args []string) int {
	c := setup.Containerd{
		PluginDirs: setup.PackagedPluginDirs, SystemdCgroup: systemd.Booted(), RestrictOOMScoreAdj: !mayLowerOOMScores(),
		Say: func(line string) { cmdline.PrintLine(command.Stdout, "%s", line) },
	}
	flags := cmdline.NewFlagSet()
	flags.BoolVar(&c.DryRun, "dry_run", false, "print the changes, and make none")
	flags.StringVar(&c.ConfigPath, "containerd_config", containerdconfig.DefaultPath, "containerd's configuration `file`; with any but the default, you restart containerd")
	flags.TextVar(&c.Subnet, "pod_cidr", netip.Prefix{}, "the IPv4 `subnet` of the pods, which is the agent's setting: prints the line to add")
	err := cmdline.Parse(flags, args)
	switch {
	case err != nil:
	case flags.NArg() > 0:
		err = errors.New("it takes only flags")
	case c.ConfigPath == "":
		err = errors.New("-containerd_config needs a file")
	case c.Subnet.IsValid() && (!c.Subnet.Addr().Is4() || c.Subnet.Bits() > smallestPodSubnet || c.Subnet != c.Subnet.Masked()):
		err = errors.New("-pod_cidr must be an IPv4 subnet of at least 16 addresses, such as 10.88.0.0/16")
	default:
		c.ConfigPath, err = filepath.Abs(c.ConfigPath)
	}
	if err != nil {
		return command.Misused(err, setupContainerdUsage+cmdline.Defaults(flags))
	}
	if os.Geteuid() != 0 {
		return command.Exit(errors.New("only root can ask containerd and change it; run this with sudo"))
	}
	if c.Program, err = os.Executable(); err != nil {
		return command.Exit(err)
	}
	c.IsService = systemd.Booted() && c.ConfigPath == containerdconfig.DefaultPath

	ctx, stop := cmdline.UntilSignal()
	defer stop()
	socket, err := c.Run(ctx)
	if err == nil && !c.DryRun {
		sayNextSteps(c, socket)
	}
	return command.ExitLines(err)
}

func sayNextSteps(c setup.Containerd, socket string) {
	what, lines := "this line", []string{"PODAGENT_CONTAINER_RUNTIME_ENDPOINT=unix://" + socket}
	if c.Subnet.IsValid() {
		c.Say("The subnet of the pods is the agent's setting PODAGENT_POD_CIDR.")
		what, lines = "these lines", append(lines, "PODAGENT_POD_CIDR="+c.Subnet.String())
	}
	c.Say("Next, put " + what + " in " + serviceFile + ", and run `podagent doctor` and `systemctl restart podagent`:")
	for _, line := range lines {
		c.Say("  " + line)
	}
}

func mayLowerOOMScores() bool {
	held, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, unix.CAP_SYS_RESOURCE, 0, 0, 0)
	return err != nil || held == 1
}
