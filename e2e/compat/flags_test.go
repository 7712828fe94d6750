//go:build e2e

package compat

import (
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	_ "github.com/golang/glog" // for the names of its flags

	"podagent/internal/testkit/node"
)

var (
	subcommandInHelp = regexp.MustCompile(`(?m)^ +pod\w+ ([a-z][\w-]*)`)
	defaultInHelp    = regexp.MustCompile(`\(default\s+(\S+)\)$`)
)

func TestFlagsAreKept(t *testing.T) {
	t.Parallel()
	for name, program := range map[string]func(*testing.T) string{
		"podagent":    func(*testing.T) string { return node.Binary() },
		"podregistry": func(*testing.T) string { return node.Podregistry() },
		"criproxy":    buildCriproxy,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			released, today := command{release.Program(name)}, command{program(t)}
			before, after := surface{}, surface{}
			for _, words := range released.subcommands() {
				taken := released.with(words...).describe(before, released.flagsToTry(words))
				today.with(words...).describe(after, taken)
			}
			expectKept(t, before, after)
		})
	}
}

func buildCriproxy(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "criproxy")
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "podagent/cmd/criproxy")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build criproxy: %v\n%s", err, output)
	}
	return path
}

// logFlags returns glog's flags, most of which no help lists.
func logFlags() (names []string) {
	flag.VisitAll(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			names = append(names, f.Name)
		}
	})
	return names
}

// command is a program's path and its first arguments.
type command []string

func (c command) with(words ...string) command { return slices.Concat(c, words) }

// help ends the command line in -help, so the program does nothing but parse it.
func (c command) help() (output string, accepted bool) {
	printed, err := exec.Command(c[0], c[1:].with("-help")...).CombinedOutput()
	return string(printed), err == nil
}

// subcommands begins with the program itself.
func (c command) subcommands() [][]string {
	all := [][]string{nil}
	help, _ := c.help()
	for _, match := range subcommandInHelp.FindAllStringSubmatch(help, -1) {
		all = append(all, match[1:])
	}
	return all
}

// helpEntries returns what the help says of each flag.
func (c command) helpEntries() map[string]string {
	help, _ := c.help()
	entries := map[string]string{}
	for _, entry := range strings.Split(help, "\n  -")[1:] {
		entry, _, _ = strings.Cut(entry, "\n\n")
		entries[strings.Fields(entry)[0]] = strings.TrimSpace(entry)
	}
	return entries
}

// flagsToTry returns the flags that the program, or its subcommand, may take.
func (c command) flagsToTry(subcommand []string) []string {
	programs, own := c.helpEntries(), c.with(subcommand...).helpEntries()
	switch {
	case subcommand == nil || len(own) == 0:
		// A subcommand that lists none may take the program's.
		return slices.AppendSeq(logFlags(), maps.Keys(programs))
	case maps.Equal(own, programs):
		// It only stands for a flag, as version does.
		return nil
	}
	return slices.Collect(maps.Keys(own))
}

// describe adds the command, and those of the flags that it takes, which it returns.
func (c command) describe(into surface, flags []string) (taken []string) {
	title := strings.Join(command{filepath.Base(c[0])}.with(c[1:]...), " ")
	if _, accepted := c.help(); accepted {
		into[title] = "a command"
	}
	entries := c.helpEntries()
	for _, name := range flags {
		kind := c.kindOf(name)
		if kind == "" {
			continue
		}
		into[title+" -"+name], taken = kind, append(taken, name)
		if match := defaultInHelp.FindStringSubmatch(entries[name]); match != nil {
			into["the default of "+title+" -"+name] = match[1]
		}
	}
	return taken
}

// kindOf is empty for a flag that the command does not take. The word after the
// flag is a fine text, but neither a number nor another flag.
func (c command) kindOf(name string) string {
	switch output, accepted := c.with("-"+name, "---").help(); {
	case accepted:
		return "a text"
	case strings.Contains(output, "invalid value"):
		return "a parsed value"
	case strings.Contains(output, "bad flag syntax"):
		return "a switch"
	}
	return ""
}
