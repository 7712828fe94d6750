// Package setup makes containerd ready to run pods. It first works out every
// change and every reason to refuse, and only then touches the machine.
package setup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"podagent/agent/container"
	"podagent/critools"
	"podagent/internal/common/backoff"
	"podagent/internal/common/errclass"
	"podagent/internal/host/statefile"
	"podagent/internal/runtimes/cni"
	"podagent/internal/runtimes/containerdconfig"
	"podagent/internal/runtimes/sandboximage"
)

const (
	unit         = "containerd.service"
	criNamespace = "k8s.io"
	// patience is how long containerd gets to take up a change.
	patience     = time.Minute
	pollInterval = 100 * time.Millisecond
)

// Containerd says what to set up, and on what kind of machine.
type Containerd struct {
	// ConfigPath is absolute.
	ConfigPath string
	// Program is the absolute path of the agent, which is the plugin of a new pod network.
	Program string
	// Subnet, if valid, is the one that another plugin's network must have.
	Subnet netip.Prefix
	// PluginDirs is where the plugins of such a network are looked for, after the directories that containerd has.
	PluginDirs []string
	// SystemdCgroup asks for that cgroup driver.
	SystemdCgroup bool
	// IsService says that containerd.service reads ConfigPath, and may be restarted.
	IsService bool
	// RestrictOOMScoreAdj is for a machine whose root may not lower a score, such as a container.
	RestrictOOMScoreAdj bool
	DryRun              bool
	Say                 func(line string)
}

// step is one change to the machine.
type step struct {
	// title is in the imperative.
	title   string
	details []string
	do      func(context.Context) error
}

// Run returns the socket that the agent should use.
func (c Containerd) Run(ctx context.Context) (socket string, err error) {
	for _, program := range []string{"containerd", "ctr"} {
		if _, err := exec.LookPath(program); err != nil {
			return "", fmt.Errorf("%s is not installed (apt install containerd)", program)
		}
	}
	config, err := loadConfig(ctx, c.ConfigPath)
	if err != nil {
		return "", err
	}
	// An owner with no files has no logs to rotate.
	cri, err := critools.New(critools.Options{Endpoint: config.effective.Socket, Owner: os.DevNull})
	if err != nil {
		return "", err
	}
	defer func() { _ = cri.Close() }()
	steps, err := c.plan(ctx, config, cri)
	if err != nil {
		return "", err
	}
	if len(steps) == 0 {
		c.Say("There is nothing to change.")
	}
	for _, s := range steps {
		if c.DryRun {
			c.Say("Would " + s.title)
		} else if err := s.do(ctx); err != nil {
			return "", fmt.Errorf("cannot %s: %w", s.title, err)
		} else {
			c.Say("Done: " + s.title)
		}
		for _, line := range s.details {
			c.Say("  " + line)
		}
	}
	if !c.DryRun {
		err = c.confirm(ctx, cri)
	}
	return cri.SocketPath(), err
}

func (c Containerd) plan(ctx context.Context, config *configFile, cri *critools.Runtime) (steps []step, err error) {
	network, err := c.planNetwork(config.effective.CNI)
	if err != nil {
		return nil, err
	}
	ownImage, err := sandboximage.Reference(runtime.GOARCH)
	if err != nil {
		return nil, err
	}
	w := wishes{
		pluginDir: network.pluginDir, restrictOOMScoreAdj: c.RestrictOOMScoreAdj,
		// Other shims, such as those of virtual machines, have no such option.
		systemdCgroup: c.SystemdCgroup && config.effective.RuntimeType == runcType,
	}
	_, unanswered := cri.Version(ctx)
	// A containerd that does not answer may well have the image that somebody has chosen.
	current := config.effective.SandboxImage
	chosen := current != ownImage && current != "" && bytes.Contains(config.original, []byte(current))
	if _, err := cri.ImageStatus(ctx, current); errors.Is(err, container.ErrNotFound) || err != nil && !chosen {
		w.sandboxImage = ownImage
	}
	if err := config.grant(ctx, w); err != nil {
		return nil, err
	}

	if len(config.edits) > 0 {
		steps = append(steps, configStep(config))
	}
	if len(config.edits) > 0 || unanswered != nil || containerdconfig.ChangedSinceStart(config.path, cri.SocketPath()) {
		if err := checkDriver(config.effective.StateDir, config.effective.SystemdCgroup); err != nil {
			return nil, err
		}
		if c.IsService {
			if err := checkDocker(ctx, config.effective.StateDir); err != nil {
				return nil, err
			}
		}
		steps = append(steps, step{title: "restart containerd", do: func(ctx context.Context) error { return c.restart(ctx, config, cri) }})
	}
	// These come last, or a waiting agent would start its pods with the old cgroup driver.
	if w.sandboxImage != "" {
		steps = append(steps, step{title: "import the sandbox image " + ownImage, do: func(ctx context.Context) error { return importSandbox(ctx, cri, ownImage) }})
	}
	for _, l := range network.links {
		steps = append(steps, l.step())
	}
	if !network.isNew {
		c.Say("The pod network in " + network.path + " stays as it is.")
		return steps, nil
	}
	write := step{
		title: fmt.Sprintf("write %s, which leaves the pod network to the agent", network.path),
		do:    func(context.Context) error { return writeFile(network.path, cni.Own()) },
	}
	if c.DryRun {
		write.details = strings.Split(strings.TrimSpace(string(cni.Own())), "\n")
	}
	return append(steps, write), nil
}

func configStep(config *configFile) step {
	s := step{title: "write " + config.path}
	backup := backupPath(config.path)
	if config.original != nil {
		s.title = fmt.Sprintf("edit %s, and keep the old file as %s", config.path, backup)
	}
	for _, edit := range config.edits {
		s.details = append(s.details, edit.String())
	}
	s.do = func(context.Context) error {
		if config.original != nil {
			// It may hold the passwords of registries, so this copy is root's alone.
			if err := statefile.Write(backup, config.original); err != nil {
				return err
			}
		}
		return writeFile(config.path, config.text)
	}
	return s
}

// restart goes back to the old file if CRI does not come up: Docker may need this containerd.
func (c Containerd) restart(ctx context.Context, config *configFile, cri *critools.Runtime) error {
	if !c.IsService {
		return fmt.Errorf("it is not systemd's %s; restart it with %s yourself, and run this command again", unit, config.path)
	}
	err := restart(ctx)
	if err == nil {
		err = await(ctx, func() error { _, err := cri.Version(ctx); return err })
	}
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%w; see `journalctl -u containerd`", err)
	if len(config.edits) == 0 {
		return err
	}
	if failure := config.restore(); failure != nil {
		return errors.Join(err, failure)
	}
	return errors.Join(err, fmt.Errorf("%s is back as it was", config.path), restart(context.WithoutCancel(ctx)))
}

func importSandbox(ctx context.Context, cri *critools.Runtime, name string) error {
	var archive bytes.Buffer
	if err := sandboximage.WriteTar(&archive, runtime.GOARCH); err != nil {
		return err
	}
	if _, err := run(ctx, &archive, "ctr", "--address", cri.SocketPath(), "--namespace", criNamespace, "images", "import", "-"); err != nil {
		return err
	}
	// CRI learns of it from an event.
	return await(ctx, func() error { _, err := cri.ImageStatus(ctx, name); return err })
}

// confirm asks the running containerd, which may have been started with other flags than are known here.
func (c Containerd) confirm(ctx context.Context, cri *critools.Runtime) error {
	network := ""
	err := await(ctx, func() (err error) {
		if network, err = cri.CheckNetwork(ctx); errors.Is(err, errors.ErrUnsupported) {
			c.Say("Warning: " + err.Error())
			network, err = cmp.Or(network, "network that it has"), nil
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("containerd is not ready for pods; does it read %s? %w", c.ConfigPath, err)
	}
	if _, err := cri.CheckSandboxImage(ctx); errclass.Ignore(errors.ErrUnsupported, err) != nil {
		return err
	}
	driver, err := cri.CgroupDriver(ctx)
	if err == nil {
		c.Say(fmt.Sprintf("containerd is ready, with the %s cgroup driver and the %s.", driver, network))
	}
	return err
}

func await(ctx context.Context, done func() error) error {
	for began := time.Now(); ; {
		if err := done(); err == nil || time.Since(began) > patience || !backoff.Sleep(ctx, pollInterval) {
			return err
		}
	}
}
