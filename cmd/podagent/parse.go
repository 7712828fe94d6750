package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"podagent/internal/cmdline"
)

// parseFlags reads the daemon's settings: the command line, and then the environment.
func parseFlags(args []string) (*settings, error) { return parseSettings(args, "") }

// installedFile is where a subcommand finds the service's settings. They are root's alone.
func installedFile() string {
	if os.Geteuid() != 0 {
		return ""
	}
	return serviceFile
}

// parseCommand reads the settings of the agent that a subcommand is about. If
// it returns none, it has said why, and the command ends with that code.
func parseCommand(name, usage string, args []string, stdout, stderr io.Writer) (*settings, int) {
	s, err := parseSettings(args, installedFile())
	switch {
	case errors.Is(err, flag.ErrHelp):
		_, _ = io.WriteString(stdout, usage+"\nIt takes the agent's flags and variables: see podagent -help. For root, it also\nreads the service's "+serviceFile+".\n")
		return nil, 0
	case err != nil:
		printLine(stderr, "podagent %s: %v; see podagent %[1]s -help", name, err)
		return nil, exitMisused
	}
	return s, 0
}

// parseSettings is parseFlags with an environment file as the last resort, unless that is "".
func parseSettings(args []string, file string) (*settings, error) {
	s := &settings{}
	flags := s.allFlags()
	if err := cmdline.Parse(flags, args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q (a command comes first, a manifest path goes after -config, and a switch is written -flag=false)", flags.Arg(0))
	}
	if s.printVersion {
		return s, nil
	}
	env := processEnvironment()
	if file != "" {
		if err := s.addService(env, file, cmp.Or(s.agent.RootDir, env[variableOf("root_dir")].value)); err != nil {
			return nil, err
		}
	}
	s.warnings = append(s.warnings, env.strays(flags)...)
	origins, err := env.apply(flags)
	if err != nil {
		return nil, err
	}
	if err := cmdline.LogToStderr(flags); err != nil {
		return nil, err
	}
	return s, withOrigins(s.validate(), origins)
}

// withOrigins adds the variables behind the flags that err speaks of.
func withOrigins(err error, origins map[string]string) error {
	if err == nil {
		return nil
	}
	for word := range strings.FieldsSeq(err.Error()) {
		if name, isFlag := strings.CutPrefix(strings.TrimRight(word, ":,"), "-"); isFlag && origins[name] != "" {
			err = fmt.Errorf("%w; -%s is set by %s", err, name, origins[name])
		}
	}
	return err
}

func (s *settings) warn(stderr io.Writer) {
	for _, warning := range s.warnings {
		printLine(stderr, "podagent: warning: %s", warning)
	}
}

// findRootDir is for a command that takes only -root_dir of the agent's flags.
// It returns "" if that is set nowhere.
func findRootDir(given, file string) (string, error) {
	s, env := &settings{}, processEnvironment()
	if given = cmp.Or(given, env[variableOf("root_dir")].value); given != "" || file == "" {
		return given, nil
	}
	if err := s.addService(env, file, ""); err != nil {
		return "", err
	}
	if inFile := env[variableOf("root_dir")].value; inFile != "" {
		return filepath.Join("/", inFile), nil
	}
	return "", nil
}
