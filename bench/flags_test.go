package main

import (
	"flag"
	"fmt"
	"io"
	"strings"
	"testing"
)

func parse(line string) (settings, error) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return parseFlags(flags, strings.Fields(line))
}

func TestListsComeOutInTheBenchmarksOrder(t *testing.T) {
	s, err := parse("-contenders podman,podagent-docker -measures scale,start,start -sizes 30,5,30")
	if got, want := fmt.Sprint(s.contenders, s.Measures, s.Sizes), "[podagent-docker podman] [start scale] [5 30]"; err != nil || got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for _, line := range []string{"-contenders nomad", "-measures start,", "-sizes 0", "-fake_sizes ten", "-rounds 0", "-pods -1", "-idle 10ms", "-load 0s", "start"} {
		if _, err := parse(line); err == nil {
			t.Errorf("%s was accepted", line)
		}
	}
}
