package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"podagent/bench/internal/measure"
	"podagent/bench/internal/results"
	"podagent/bench/internal/targets"
)

type settings struct {
	measure.Plan
	contenders                []results.Contender
	agent, json, chart, input string
}

func parseFlags(flags *flag.FlagSet, args []string) (settings, error) {
	s := settings{
		Plan:       measure.Plan{Measures: measure.All, Sizes: targets.DockerSizes, FakeSizes: targets.FakeSizes},
		contenders: results.Contenders,
	}
	flags.StringVar(&s.agent, "agent", "bin/podagent", "the agent to measure")
	flags.StringVar(&s.json, "json", "bin/bench.json", "where to write the results, with every sample")
	flags.StringVar(&s.chart, "chart", "bin/bench.svg", "where to write the chart")
	flags.StringVar(&s.input, "render", "", "measure nothing, and make the tables and the chart from this JSON `file`")
	choiceFlag(flags, "contenders", &s.contenders)
	choiceFlag(flags, "measures", &s.Measures)
	flags.IntVar(&s.Rounds, "rounds", 10, "rounds with a single pod")
	flags.IntVar(&s.LongRounds, "long_rounds", 3, "rounds with many pods")
	flags.IntVar(&s.Repeats, "repeats", 5, "restarts, spells of load, and edits at each size")
	flags.IntVar(&s.Pods, "pods", targets.Pods, "how many pods are many")
	flags.IntVar(&s.Services, "services", targets.Services, "how many Services are declared for service and ready")
	flags.IntVar(&s.Scrapes, "scrapes", 10, "scrapes of each route for stats")
	flags.DurationVar(&s.Idle, "idle", targets.Idle, "how long idle pods are watched")
	flags.DurationVar(&s.Load, "load", time.Second, "the length of a spell of load")
	sizesFlag(flags, "sizes", "on Docker", &s.Sizes)
	sizesFlag(flags, "fake_sizes", "on the fake runtime", &s.FakeSizes)
	switch err := flags.Parse(args); {
	case err != nil:
		return s, err
	case flags.NArg() > 0:
		return s, fmt.Errorf("%q is not a flag", flags.Arg(0))
	case min(s.Rounds, s.LongRounds, s.Repeats, s.Pods, s.Scrapes) < 1 || s.Services < 2 || s.Load <= 0 || s.Idle < time.Second:
		return s, errors.New("every count and -load must be above 0, -services at least 2, and -idle at least 1s")
	}
	return s, nil
}

// choiceFlag narrows a list, and keeps its order.
func choiceFlag[T ~string](flags *flag.FlagSet, name string, chosen *[]T) {
	all := *chosen
	flags.Func(name, fmt.Sprintf("some of `names`, joined by commas: %s (default all)", all), func(text string) error {
		words := strings.Split(text, ",")
		for _, word := range words {
			if !slices.Contains(all, T(word)) {
				return fmt.Errorf("%q is not one of %s", word, all)
			}
		}
		*chosen = slices.DeleteFunc(slices.Clone(all), func(each T) bool { return !slices.Contains(words, string(each)) })
		return nil
	})
}

func sizesFlag(flags *flag.FlagSet, name, where string, sizes *[]int) {
	flags.Func(name, fmt.Sprintf("`numbers` of pods to scale to %s, joined by commas (default %d)", where, *sizes), func(text string) error {
		var given []int
		for word := range strings.SplitSeq(text, ",") {
			size, err := strconv.Atoi(word)
			if err != nil || size < 1 {
				return fmt.Errorf("%q is not a number above 0", word)
			}
			given = append(given, size)
		}
		slices.Sort(given)
		*sizes = slices.Compact(given)
		return nil
	})
}
