package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"podagent/internal/runtimes/containerdconfig"
)

const runcType = "io.containerd.runc.v2"

// configFile is config.toml as it is edited in memory. A drop-in would be
// simpler, but in containerd 1 it replaces the whole CRI section.
type configFile struct {
	path string
	// original is nil if there is no file.
	original, text []byte
	edits          []setting
	// declared is what text says, and effective what containerd makes of it.
	declared, effective containerdconfig.Config
}

// wishes is what CRI's configuration must come to. A zero field asks for nothing.
type wishes struct {
	sandboxImage, pluginDir            string
	systemdCgroup, restrictOOMScoreAdj bool
}

// loadConfig reads the file and turns CRI on, without which containerd shows none of its settings.
func loadConfig(ctx context.Context, path string) (*configFile, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f := &configFile{path: path, original: text, text: text}
	if f.declared, err = containerdconfig.Parse(text); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			path = fmt.Sprint(path, ":", line)
		}
		return nil, fmt.Errorf("%s: %w; correct the file, or move it away", path, err)
	}
	var edits []setting
	if f.declared.Version < 2 {
		if f.declared.HasPlugins {
			return nil, fmt.Errorf("%s configures plugins in the obsolete version 1; rewrite it with `version = 2`, or move it away", path)
		}
		// Every containerd reads version 2, so the file also survives a downgrade.
		edits = append(edits, newSetting(nil, "version", 2))
	}
	if slices.ContainsFunc(f.declared.DisabledPlugins, isCRI) {
		edits = append(edits, newSetting(nil, "disabled_plugins", slices.DeleteFunc(slices.Clone(f.declared.DisabledPlugins), isCRI)))
	}
	if err := f.edit(ctx, edits); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(f.effective.DisabledPlugins, isCRI) {
		return nil, fmt.Errorf("a file that %s imports turns CRI off; take it out of disabled_plugins there", path)
	}
	return f, nil
}

func isCRI(plugin string) bool {
	return slices.Contains([]string{"cri", containerdconfig.CRIPlugin, containerdconfig.RuntimePlugin, containerdconfig.ImagesPlugin}, plugin)
}

// grant edits the file, and has containerd confirm the result.
func (f *configFile) grant(ctx context.Context, w wishes) error {
	edits := f.lacking(w)
	if len(edits) == 0 {
		return nil
	}
	if err := f.edit(ctx, edits); err != nil {
		return err
	}
	if left := f.lacking(w); len(left) > 0 {
		return fmt.Errorf("a file that %s imports, or another of its sections, overrides what pods need; set this there, and run this command again:%s", f.path, listed(left))
	}
	return nil
}

// lacking spells the wishes that are not met in the file's own version.
func (f *configFile) lacking(w wishes) (edits []setting) {
	now, split := f.effective, f.declared.Version >= 3
	section := func(names ...string) []string {
		if split {
			return append([]string{"plugins", containerdconfig.RuntimePlugin}, names...)
		}
		return append([]string{"plugins", containerdconfig.CRIPlugin}, names...)
	}
	switch {
	case w.sandboxImage == "" || w.sandboxImage == now.SandboxImage:
	case split:
		edits = append(edits, newSetting([]string{"plugins", containerdconfig.ImagesPlugin, "pinned_images"}, "sandbox", w.sandboxImage))
	default:
		edits = append(edits, newSetting(section(), "sandbox_image", w.sandboxImage))
	}
	if w.restrictOOMScoreAdj && !now.RestrictOOMScoreAdj {
		edits = append(edits, newSetting(section(), "restrict_oom_score_adj", true))
	}
	switch own := f.declared.CNI; {
	case w.pluginDir == "" || slices.Contains(now.CNI.PluginDirs(), w.pluginDir):
	case own.BinDir == "" && (len(own.BinDirs) > 0 || split && len(now.CNI.BinDirs) > 0):
		edits = append(edits, newSetting(section("cni"), "bin_dirs", slices.Concat(now.CNI.BinDirs, []string{w.pluginDir})))
	default:
		edits = append(edits, newSetting(section("cni"), "bin_dir", w.pluginDir))
	}
	if w.systemdCgroup && !now.SystemdCgroup {
		// containerd 1 forgets the defaults of a runtime that the file mentions.
		if f.declared.RuntimeName != now.RuntimeName || f.declared.RuntimeType == "" {
			edits = append(edits, newSetting(section("containerd", "runtimes", now.RuntimeName), "runtime_type", now.RuntimeType))
		}
		edits = append(edits, newSetting(section("containerd", "runtimes", now.RuntimeName, "options"), "SystemdCgroup", true))
	}
	return edits
}

func (f *configFile) edit(ctx context.Context, edits []setting) (err error) {
	for _, s := range edits {
		f.text = s.apply(f.text)
	}
	f.edits = append(f.edits, edits...)
	if f.declared, err = containerdconfig.Parse(f.text); err != nil {
		return fmt.Errorf("cannot edit %s, which has these tables inline or as dotted keys; set this by hand, and run this command again:%s", f.path, listed(edits))
	}
	if f.effective, err = f.dump(ctx); err != nil {
		return fmt.Errorf("containerd does not take %s in version %d; correct the file, or move it away: %w", f.path, f.declared.Version, err)
	}
	return nil
}

// dump shows the text to containerd in a temporary file.
func (f *configFile) dump(ctx context.Context) (containerdconfig.Config, error) {
	text := f.text
	if len(f.declared.Imports) > 0 {
		imports := []string{}
		for _, path := range f.declared.Imports {
			if !filepath.IsAbs(path) {
				path = filepath.Join(filepath.Dir(f.path), path)
			}
			// A file that `containerd config dump` wrote imports itself.
			matches, _ := filepath.Glob(path)
			if !strings.Contains(path, "*") {
				matches = []string{path}
			}
			imports = append(imports, slices.DeleteFunc(matches, func(match string) bool { return match == f.path })...)
		}
		text = newSetting(nil, "imports", imports).apply(text)
	}
	trial, err := os.CreateTemp("", "containerd-*.toml")
	if err != nil {
		return containerdconfig.Config{}, err
	}
	defer os.Remove(trial.Name())
	_, err = trial.Write(text)
	if err = errors.Join(err, trial.Close()); err != nil {
		return containerdconfig.Config{}, err
	}
	return containerdconfig.Dump(ctx, "containerd", trial.Name())
}

func listed(settings []setting) (lines string) {
	for _, s := range settings {
		lines += "\n  " + s.String()
	}
	return lines
}
