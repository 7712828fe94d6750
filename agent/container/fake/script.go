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
	// pending are the steps from the first one that the fake could not take alone.
	pending [][]string
}

// interpret imitates the demo program, which is every image's entrypoint.
func interpret(command, args []string, env []container.EnvVar) (outcome, error) {
	steps, err := stepsOf(command, args)
	if len(steps) == 0 {
		return outcome{end: endUnknown}, err
	}
	var result outcome
	for at, step := range steps {
		if !result.run(step[0], strings.Join(step[1:], " "), env) {
			result.pending = steps[at:]
			break
		}
	}
	return result, nil
}

// stepsOf splits the demo program's arguments at "--". Other programs have no steps.
func stepsOf(command, args []string) (steps [][]string, err error) {
	if len(command) == 0 {
		command = []string{demoProgram}
	}
	if strings.HasPrefix(command[0], missingPrefix) {
		return nil, fmt.Errorf("cannot run %s: no such file or directory", command[0])
	}
	if command[0] != demoProgram {
		return nil, nil
	}
	for words := slices.Concat(command[1:], args); len(words) > 0; {
		step := words
		words = nil
		if at := slices.Index(step, "--"); at >= 0 {
			step, words = step[:at], step[at+1:]
		}
		if len(step) > 0 {
			steps = append(steps, step)
		}
	}
	return steps, nil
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
	case "tcp-echo":
		o.output, o.end = append(o.output, "echoing"), endNever
	case "sleep", "serve":
		o.end = endNever
	default:
		o.end = endUnknown
	}
	return false
}
