// Package containerdconfig asks containerd's program what a configuration file
// comes to, with its defaults, imports and migrations.
package containerdconfig

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"podagent/internal/common/safetext"
)

// DefaultPath is what containerd reads unless it is told otherwise.
const DefaultPath = "/etc/containerd/config.toml"

// The sections of [plugins] that configure CRI: one up to version 2 of the file, and two more from version 3.
const (
	CRIPlugin     = "io.containerd.grpc.v1.cri"
	RuntimePlugin = "io.containerd.cri.v1.runtime"
	ImagesPlugin  = "io.containerd.cri.v1.images"
)

// Config is what matters to the agent, from any version of the file.
type Config struct {
	Version         int
	Imports         []string
	DisabledPlugins []string
	HasPlugins      bool
	Socket          string
	StateDir        string
	SandboxImage    string
	CNI             CNI
	// RuntimeName is the default runtime, which the next two describe.
	RuntimeName         string
	RuntimeType         string
	SystemdCgroup       bool
	RestrictOOMScoreAdj bool
}

// CNI is the section of that name. BinDirs came with containerd 2.1, and only one of the two may be set.
type CNI struct {
	BinDir       string   `toml:"bin_dir"`
	BinDirs      []string `toml:"bin_dirs"`
	ConfDir      string   `toml:"conf_dir"`
	ConfTemplate string   `toml:"conf_template"`
}

// PluginDirs is where containerd looks for plugins.
func (c CNI) PluginDirs() []string {
	if c.BinDir != "" {
		return []string{c.BinDir}
	}
	return c.BinDirs
}

type runtimeSection struct {
	SandboxImage        string `toml:"sandbox_image"`
	RestrictOOMScoreAdj bool   `toml:"restrict_oom_score_adj"`
	CNI                 CNI
	Containerd          struct {
		DefaultRuntimeName string `toml:"default_runtime_name"`
		Runtimes           map[string]struct {
			RuntimeType string `toml:"runtime_type"`
			Options     struct{ SystemdCgroup bool }
		}
	}
}

type file struct {
	Version         int
	Imports         []string
	DisabledPlugins []string `toml:"disabled_plugins"`
	State           string
	GRPC            struct{ Address string }
	Plugins         struct {
		CRI     runtimeSection `toml:"io.containerd.grpc.v1.cri"`
		Runtime runtimeSection `toml:"io.containerd.cri.v1.runtime"`
		Images  struct {
			Pinned struct{ Sandbox string } `toml:"pinned_images"`
		} `toml:"io.containerd.cri.v1.images"`
		GRPC struct{ Address string } `toml:"io.containerd.server.v1.grpc"`
	}
}

// Parse returns what text itself says. Its error may be a *toml.DecodeError.
func Parse(text []byte) (Config, error) {
	var f file
	var sections struct{ Plugins map[string]struct{} }
	if err := cmp.Or(toml.Unmarshal(text, &f), toml.Unmarshal(text, &sections)); err != nil {
		return Config{}, err
	}
	cri := f.Plugins.CRI
	if f.Version >= 3 {
		cri = f.Plugins.Runtime
		cri.SandboxImage = f.Plugins.Images.Pinned.Sandbox
	}
	name := cmp.Or(cri.Containerd.DefaultRuntimeName, "runc")
	handler := cri.Containerd.Runtimes[name]
	return Config{
		Version: f.Version, Imports: f.Imports, DisabledPlugins: f.DisabledPlugins, HasPlugins: len(sections.Plugins) > 0,
		Socket: cmp.Or(f.Plugins.GRPC.Address, f.GRPC.Address), StateDir: f.State,
		SandboxImage: cri.SandboxImage, CNI: cri.CNI, RestrictOOMScoreAdj: cri.RestrictOOMScoreAdj,
		RuntimeName: name, RuntimeType: handler.RuntimeType, SystemdCgroup: handler.Options.SystemdCgroup,
	}, nil
}

// Dump returns what the program makes of the file at path, which may be missing.
func Dump(ctx context.Context, program, path string) (Config, error) {
	command := exec.CommandContext(ctx, program, "--config", path, "config", "dump")
	var complaints bytes.Buffer
	command.Stderr = &complaints
	text, err := command.Output()
	if err != nil {
		lines := strings.Split(strings.TrimSpace(complaints.String()), "\n")
		return Config{}, fmt.Errorf("`containerd config dump` fails: %s", safetext.Line(cmp.Or(lines[len(lines)-1], err.Error())))
	}
	config, err := Parse(text)
	if err != nil {
		return Config{}, fmt.Errorf("cannot read the output of `containerd config dump`: %w", err)
	}
	return config, nil
}
