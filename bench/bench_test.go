package main

import (
	"encoding/json"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestQuantiles(t *testing.T) {
	if got, want := (samples{40, 10, 30, 20}).format(0, "ms"), "25 ms (13-37)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := (samples{7}).quantile(0.9); got != 7 {
		t.Errorf("quantile of one sample = %v", got)
	}
}

func TestVerdicts(t *testing.T) {
	slower := comparison{agent: samples{120}, floor: samples{100}}
	found := results{start: slower, crash: slower, idle: idleResults{
		millicores: 4, residentMiB: samples{36}, sandboxMiB: samples{0.1}, podInfo: samples{0.5}, podInfoNewConnection: samples{1},
	}}
	for pods, want := range map[int][]string{
		targetPods:     {"missed", "met", "met", "missed", "met", "met", "missed"},
		targetPods - 1: {"missed", "met", "run too small", "missed", "met", "met", "missed"},
	} {
		var got []string
		for _, r := range found.rows(settings{pods: pods, idleFor: targetIdle}) {
			got = append(got, r.verdict)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d pods: verdicts = %q, want %q", pods, got, want)
		}
	}
}

func TestFloorCopiesTheAgentsContainer(t *testing.T) {
	f := floor{owner: "floor", sandboxID: "mine", args: []string{"touch"}}
	model := `{"Config": {"Hostname": "model", "Image": "i", "Cmd": ["sleep"], "Labels": {"podagent.owner": "agent"}},
		"HostConfig": {"NetworkMode": "container:theirs", "IpcMode": "container:theirs", "LogConfig": {"Type": "local"}}}`
	if err := json.Unmarshal([]byte(model), &f.container); err != nil {
		t.Fatal(err)
	}
	got, err := json.Marshal(f.containerRequest())
	want := `{"Cmd":["touch"],"HostConfig":{"IpcMode":"container:mine","LogConfig":{"Type":"local"},"NetworkMode":"container:mine"},` +
		`"Hostname":"","Image":"i","Labels":{"podagent.owner":"floor"}}`
	if err != nil || string(got) != want {
		t.Errorf("request = %s (%v), want %s", got, err, want)
	}
}

func TestCPUTimeIsThatOfTheWholeProcess(t *testing.T) {
	own := func() time.Duration {
		var used unix.Timespec
		if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used); err != nil {
			t.Fatal(err)
		}
		return time.Duration(used.Nano())
	}
	before := own()
	got, err := cpuTime(os.Getpid())
	if after := own(); err != nil || got < before || got > after {
		t.Errorf("cpuTime = %v (%v), want between %v and %v", got, err, before, after)
	}
}
