package main

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"podagent/internal/host/cmdline"
)

// installedFile is where a subcommand finds the service's settings. They are root's alone.
func installedFile() string {
	if os.Geteuid() != 0 {
		return ""
	}
	return serviceFile
}

// settingsHelp ends the help of a subcommand that reads the settings of the agent that it is about.
const settingsHelp = "\nIt takes the agent's flags and variables: see podagent -help. For root, it also\nreads the service's " + serviceFile + ".\n"

// parseSettings reads the command line, then the environment, and then an environment file, unless that is "".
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
		if err := s.addService(env, file, cmp.Or(s.agent.RootDir, env.For("root_dir").Value)); err != nil {
			return nil, err
		}
	}
	s.warnings = append(s.warnings, env.Misspelt(flags)...)
	origins, err := env.Apply(flags, s.otherEngine()...)
	if err != nil {
		return nil, err
	}
	if err := cmdline.LogToStderr(flags); err != nil {
		return nil, err
	}
	return s, origins.Explain(s.validate())
}

func (s *settings) warn(stderr io.Writer) {
	for _, warning := range s.warnings {
		cmdline.PrintLine(stderr, "podagent: warning: %s", warning)
	}
}

// findRootDir is for a command that takes only -root_dir of the agent's flags.
// It returns "" if that is set nowhere.
func findRootDir(given, file string) (string, error) {
	s, env := &settings{}, processEnvironment()
	if given = cmp.Or(given, env.For("root_dir").Value); given != "" || file == "" {
		return given, nil
	}
	err := s.addService(env, file, "")
	return env.For("root_dir").Value, err
}
