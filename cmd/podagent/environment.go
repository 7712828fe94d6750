package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"podagent/internal/cmdline"
	"podagent/internal/rootdir"
	"podagent/internal/spelling"
	"podagent/internal/systemd"
)

const variablePrefix = "PODAGENT_"

// These two are as in deploy/systemd/podagent.service.
const (
	serviceFile      = "/etc/podagent/podagent.env"
	serviceManifests = "/etc/podagent/manifests"
)

// variable is a value with the words that tell a user where to change it.
type variable struct {
	value, origin string
	inFile        bool
}

// environment holds variables by name.
type environment map[string]variable

func variableOf(flagName string) string { return variablePrefix + strings.ToUpper(flagName) }

func processEnvironment() environment {
	env := environment{}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, variablePrefix) {
			env[name] = variable{value: value, origin: name}
		}
	}
	return env
}

// apply sets the flags that the command line has not, and returns the origin of each.
func (env environment) apply(flags *flag.FlagSet) (origins map[string]string, err error) {
	// Installers commonly set PODAGENT_VERSION, which must not stop the agent.
	settled := map[string]bool{"version": true}
	flags.Visit(func(given *flag.Flag) { settled[given.Name] = true })
	origins = map[string]string{}
	flags.VisitAll(func(f *flag.Flag) {
		set := env[variableOf(f.Name)]
		if settled[f.Name] || set.value == "" || err != nil {
			return
		}
		if origins[f.Name] = set.origin; set.inFile && slices.Contains(pathFlags, f.Name) && !filepath.IsAbs(set.value) {
			// A service starts in /.
			set.value = "/" + set.value
		}
		if cause := flags.Set(f.Name, set.value); cause != nil {
			err = fmt.Errorf("invalid value %q for %s: %w%s", set.value, set.origin, cause, cmdline.ValueHint(f))
		}
	})
	return origins, err
}

// strays describes the variables that were meant for a flag and name none.
func (env environment) strays(flags *flag.FlagSet) (warnings []string) {
	var known []string
	flags.VisitAll(func(f *flag.Flag) { known = append(known, strings.ToUpper(f.Name)) })
	for _, name := range slices.Sorted(maps.Keys(env)) {
		word := strings.TrimPrefix(name, variablePrefix)
		if slices.Contains(known, word) {
			continue
		}
		if meant, near := spelling.Nearest(word, known); near {
			warnings = append(warnings, fmt.Sprintf("%s is ignored: did you mean %s?", env[name].origin, variablePrefix+meant))
		} else if env[name].inFile {
			warnings = append(warnings, env[name].origin+" is ignored: podagent -help lists no such flag")
		}
	}
	return warnings
}

// addService fills env in from the installed service's file at path, unless
// there is none, or rootDir is that of another agent.
func (s *settings) addService(env environment, path, rootDir string) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot read the service's settings: %w", err)
	}
	assignments, ignored := systemd.ParseEnvironment(string(text))
	service := environment{variableOf("config"): {value: serviceManifests, origin: "podagent.service"}}
	for _, set := range assignments {
		service[set.Name] = variable{value: set.Value, origin: fmt.Sprintf("%s (%s:%d)", set.Name, path, set.Line), inFile: true}
	}
	if rootDir != "" && !sameDirectory(rootDir, filepath.Join("/", cmp.Or(service[variableOf("root_dir")].value, rootdir.System))) {
		return nil
	}
	s.serviceFile = path
	for _, line := range ignored {
		s.warnings = append(s.warnings, fmt.Sprintf("%s:%d is ignored: write NAME=value, with no export", path, line))
	}
	for name, set := range service {
		if _, overridden := env[name]; strings.HasPrefix(name, variablePrefix) && !overridden {
			env[name] = set
		}
		// These choose the engine as a flag would.
		if _, overridden := os.LookupEnv(name); strings.HasPrefix(name, "DOCKER_") && !overridden {
			err = errors.Join(err, os.Setenv(name, set.value))
		}
	}
	return err
}

func sameDirectory(a, b string) bool {
	a, errA := rootdir.Find(a)
	b, errB := rootdir.Find(b)
	return errA == nil && errB == nil && a == b
}
