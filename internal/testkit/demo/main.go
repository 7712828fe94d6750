// Demo is the program in the demo and test image. It runs the commands on its
// command line in order, separated by "--", and stops at the first that fails:
//
//	demo write /data/greeting hello -- serve :8080
//
// It exits 0 at once on SIGTERM or SIGINT. Without arguments it lists its commands.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
)

const separator = "--"

// step is one command with its arguments.
type step struct {
	command
	args []string
}

var (
	stop = make(chan os.Signal, 1)
	// farewell, if set, runs between SIGTERM and the exit.
	farewell atomic.Pointer[func()]
)

func main() {
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	go func() {
		if <-stop == syscall.SIGTERM && farewell.Load() != nil {
			(*farewell.Load())()
		}
		os.Exit(0)
	}()

	steps, err := parse(commandLine(os.Args))
	if err != nil {
		fmt.Fprintf(os.Stderr, "demo: %v\n\n%s", err, usage())
		os.Exit(2)
	}
	for _, step := range steps {
		if err := step.run(step.args); err != nil {
			fmt.Fprintf(os.Stderr, "demo: %s: %v\n", step.name, markTimeout(err))
			os.Exit(1)
		}
	}
}

// parse checks the whole chain first, so that a typo after a command that
// never returns is still noticed.
func parse(words []string) ([]step, error) {
	var steps []step
	for {
		end := slices.Index(words, separator)
		if end < 0 {
			end = len(words)
		}
		next, err := parseStep(words[:end])
		if err != nil {
			return nil, err
		}
		steps = append(steps, next)
		if end == len(words) {
			return steps, nil
		}
		words = words[end+1:]
	}
}

func parseStep(words []string) (step, error) {
	if len(words) == 0 {
		return step{}, errors.New("a command is missing")
	}
	name, args := words[0], words[1:]
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == name })
	if i < 0 {
		return step{}, fmt.Errorf("unknown command %q", name)
	}
	found := commands[i]
	if !found.accepts(len(args)) {
		return step{}, fmt.Errorf("wrong number of arguments: want %q", found.synopsis())
	}
	return step{command: found, args: args}, nil
}

func usage() string {
	var text strings.Builder
	text.WriteString("usage: demo COMMAND [-- COMMAND]...\n")
	for _, c := range commands {
		fmt.Fprintf(&text, "  %-25s %s\n", c.synopsis(), c.help)
	}
	return text.String()
}
