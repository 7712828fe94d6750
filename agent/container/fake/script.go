package fake

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"podagent/agent/container"
)

const (
	demoProgram = "/demo"
	// missingPrefix opens the path of every program that no image has.
	missingPrefix   = "/no-such-"
	exitCannotStart = 127
)

type ending int

const (
	endExit ending = iota
	endNever
	// endUnknown is for commands that the fake does not imitate: they run on
	// as a container's process, and succeed in an exec.
	endUnknown
)

// outcome is what a command does, all in its first instant.
type outcome struct {
	output      []string
	end         ending
	code        int32
	ignoresTerm bool
}

// interpret imitates the demo program, which is every image's entrypoint. Its
// steps are separated by "--".
func interpret(command, args []string, env []container.EnvVar) (outcome, error) {
	if len(command) == 0 {
		command = []string{demoProgram}
	}
	if strings.HasPrefix(command[0], missingPrefix) {
		return outcome{}, fmt.Errorf("cannot run %s: no such file or directory", command[0])
	}
	words := slices.Concat(command[1:], args)
	if command[0] != demoProgram || len(words) == 0 {
		return outcome{end: endUnknown}, nil
	}
	var result outcome
	for len(words) > 0 {
		step := words
		words = nil
		if at := slices.Index(step, "--"); at >= 0 {
			step, words = step[:at], step[at+1:]
		}
		if len(step) > 0 && !result.run(step[0], strings.Join(step[1:], " "), env) {
			break
		}
	}
	return result, nil
}

// run applies one step and reports whether the next one follows.
func (o *outcome) run(verb, operand string, env []container.EnvVar) bool {
	number, _ := strconv.ParseInt(operand, 10, 32)
	switch verb {
	case "echo", "warn":
		o.output = append(o.output, operand)
		return true
	case "env":
		for _, variable := range env {
			o.output = append(o.output, variable.Name+"="+variable.Value)
		}
		return true
	case "lines":
		for n := range number {
			o.output = append(o.output, fmt.Sprintf("line %d", n+1))
		}
		return true
	case "exit":
		o.end, o.code = endExit, int32(number)
	case "ignore-term":
		// As a last step it runs on, which the real program needs a sleep for.
		o.end, o.ignoresTerm = endNever, true
		return true
	case "sleep", "serve":
		o.end = endNever
	default:
		o.end = endUnknown
	}
	return false
}
