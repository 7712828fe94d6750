// Package cmdline gives the programs one way to read flags, describe them and report a failure.
package cmdline

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"
)

// NewFlagSet returns a set that prints nothing itself.
func NewFlagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags
}

// Require returns text as an error, unless the rule that it states holds.
func Require(holds bool, text string) error {
	if holds {
		return nil
	}
	return errors.New(text)
}

// Parse takes _ or - between a flag's words, and says what a bad value should look like.
func Parse(flags *flag.FlagSet, args []string) error {
	err := flags.Parse(underscoreFlags(flags, args))
	if err == nil {
		return nil
	}
	hint := ""
	flags.VisitAll(func(f *flag.Flag) {
		if strings.Contains(err.Error(), " -"+f.Name+": ") {
			hint = valueHint(f)
		}
	})
	return fmt.Errorf("%w%s", err, hint)
}

// underscoreFlags rewrites -a-b as -a_b where that names a flag, and leaves values alone.
func underscoreFlags(flags *flag.FlagSet, args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		written, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if name := strings.ReplaceAll(written, "-", "_"); strings.HasPrefix(arg, "-") && flags.Lookup(name) != nil {
			args[i] = strings.Replace(arg, written, name, 1)
		}
	}
	return args
}

// valueHint ends the message about a value that the flag refused.
func valueHint(f *flag.Flag) string {
	switch kind, _ := flag.UnquoteUsage(f); kind {
	case "duration":
		return " (a time needs a unit, as in 10s)"
	case "percent":
		return " (give a whole number, with no % sign)"
	case "int":
		return " (give a whole number)"
	case "":
		return " (give true or false)"
	}
	return ""
}

// Given reports whether any of the named flags has been set.
func Given(flags *flag.FlagSet, names ...string) bool {
	given := false
	flags.Visit(func(f *flag.Flag) { given = given || slices.Contains(names, f.Name) })
	return given
}

// Version returns what the linker set, or else what the build recorded.
func Version(linked string) string {
	if linked != "" {
		return linked
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
