package cmdline

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"podagent/internal/common/spelling"
)

// Variable is a value with the words that tell a user where to change it.
type Variable struct {
	Value, Origin string
	// InFile is set for one from the program's own file, where nothing else belongs.
	InFile bool
}

// Environment holds the variables <PROGRAM>_<FLAG> of one program.
type Environment struct {
	program string
	// Variables is by the flag's name, in upper case.
	Variables map[string]Variable
}

// ProcessEnvironment returns those that this process was given.
func ProcessEnvironment(program string) Environment {
	env := Environment{program, map[string]Variable{}}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		// In a pod, a Service with the program's name sets <PROGRAM>_PORT to a URL.
		if name != env.prefix()+"PORT" || !strings.HasPrefix(value, "tcp://") {
			env.Add(name, Variable{Value: value, Origin: name})
		}
	}
	return env
}

func (env Environment) prefix() string { return strings.ToUpper(env.program) + "_" }

// Add takes a variable, unless it is another program's or is set already.
func (env Environment) Add(name string, set Variable) {
	word, ours := strings.CutPrefix(name, env.prefix())
	if _, taken := env.Variables[word]; ours && !taken {
		env.Variables[word] = set
	}
}

// For returns the variable of a flag.
func (env Environment) For(flagName string) Variable { return env.Variables[strings.ToUpper(flagName)] }

// Origins says, by the flag's name, which variable has set it.
type Origins map[string]string

// Apply sets the flags that the command line has not, except those named.
func (env Environment) Apply(flags *flag.FlagSet, except ...string) (origins Origins, err error) {
	// Installers commonly set <PROGRAM>_VERSION, which must not stop the program.
	settled := append([]string{"version"}, except...)
	flags.Visit(func(given *flag.Flag) { settled = append(settled, given.Name) })
	origins = Origins{}
	flags.VisitAll(func(f *flag.Flag) {
		set := env.For(f.Name)
		if slices.Contains(settled, f.Name) || set.Value == "" || err != nil {
			return
		}
		origins[f.Name] = set.Origin
		if cause := flags.Set(f.Name, set.Value); cause != nil {
			err = fmt.Errorf("invalid value %q for %s: %w%s", set.Value, set.Origin, cause, valueHint(f))
		}
	})
	return origins, err
}

// Misspelt describes the variables that were meant for a flag and name none.
func (env Environment) Misspelt(flags *flag.FlagSet) (warnings []string) {
	var known []string
	flags.VisitAll(func(f *flag.Flag) { known = append(known, strings.ToUpper(f.Name)) })
	for _, word := range slices.Sorted(maps.Keys(env.Variables)) {
		if slices.Contains(known, word) {
			continue
		}
		set := env.Variables[word]
		if meant, near := spelling.Nearest(word, known); near {
			warnings = append(warnings, fmt.Sprintf("%s is ignored: did you mean %s?", set.Origin, env.prefix()+meant))
		} else if set.InFile {
			warnings = append(warnings, fmt.Sprintf("%s is ignored: %s -help lists no such flag", set.Origin, env.program))
		}
	}
	return warnings
}

// Explain adds the variables behind the flags that err speaks of.
func (origins Origins) Explain(err error) error {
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
