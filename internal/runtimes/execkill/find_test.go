package execkill

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func script(text string, since Moment) Calls {
	return Calls{Command: []string{"sh", "-c", text}, Count: 1, Since: since}
}

// at gives a process the moment of its start for a PID.
func at(began Moment, words string) leader {
	return leader{int(began), began, commandLine(strings.ReplaceAll(words+" ", " ", "\x00"))}
}

func TestPickSparesOtherCalls(t *testing.T) {
	probe := script("./init.sh", 100)
	probe.Until = 200
	ps := Calls{Command: []string{"ps"}, Count: 1, Since: 90}
	for name, test := range map[string]struct {
		found  []leader
		others []Calls
		want   []int
	}{
		"by its arguments":             {[]leader{at(110, "sh -c ./init.sh"), at(120, "top")}, nil, []int{110}},
		"not an earlier run":           {[]leader{at(50, "sh -c ./init.sh")}, nil, nil},
		"replaced, and alone":          {[]leader{at(110, "sleep 9")}, nil, []int{110}},
		"beside a stranger":            {[]leader{at(110, "sleep 9"), at(120, "top")}, nil, nil},
		"beside a known call":          {[]leader{at(110, "sleep 9"), at(120, "ps")}, []Calls{ps}, []int{110}},
		"beside an older script":       {[]leader{at(60, "bash"), at(110, "sleep 9")}, []Calls{script("$SHELL", 50)}, []int{110}},
		"before a call began":          {[]leader{at(110, "sleep 9")}, []Calls{script("top", 150)}, []int{110}},
		"while a call is late":         {[]leader{at(110, "sh init.sh")}, []Calls{ps}, []int{110}},
		"in doubt":                     {[]leader{at(110, "sleep 9")}, []Calls{script("$NAP", 90)}, nil},
		"a word that both have":        {[]leader{at(110, "cat init.sh")}, []Calls{script("cat init.sh", 90)}, nil},
		"late, and ps is not":          {[]leader{at(120, "ps"), at(210, "runc init")}, []Calls{ps}, nil},
		"late, beside a stray and ps":  {[]leader{at(50, "sleep 9"), at(120, "ps")}, []Calls{ps}, nil},
		"late, while ps starts":        {[]leader{at(50, "sleep 9"), at(120, "runc init")}, []Calls{ps}, nil},
		"a stray is no call's own":     {[]leader{at(95, "sh init.sh"), at(120, "top")}, []Calls{script("$TOP", 90)}, nil},
		"ps is later than a stray":     {[]leader{at(95, "sleep 9"), at(120, "runc init")}, []Calls{ps}, nil},
		"late, while ps ends":          {[]leader{{pid: 120, began: 120}}, []Calls{ps}, nil},
		"a stranger in part of a word": {[]leader{at(110, "sleep 9"), at(120, "sh")}, nil, nil},
	} {
		if got := probe.pick(test.found, test.others); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestPickSparesLookAlikes(t *testing.T) {
	for name, test := range map[string]struct {
		command string
		found   []leader
		others  []Calls
		want    []int
	}{
		"a script's ending":         {"sh", []leader{at(110, "sh"), at(120, "/bin/sh ./backup.sh")}, []Calls{script("./backup.sh", 115)}, []int{110}},
		"a longer name":             {"sh", []leader{at(110, "sh"), at(120, "bash")}, nil, []int{110}},
		"a script by its full path": {"job", []leader{at(110, "/bin/sh /bin/job"), at(120, "top")}, nil, []int{110}},
		"a later script became it":  {"sleep 9", []leader{at(110, "sleep 9"), at(120, "sleep 9")}, []Calls{script("sleep 9", 115)}, []int{110}},
		"late, and a script is not": {"sleep 9", []leader{at(120, "sleep 9")}, []Calls{script("sleep 9", 115)}, nil},
		"a stranger runs the same":  {"sleep 9", []leader{at(110, "sleep 9"), at(120, "sleep 9")}, nil, nil},
	} {
		own := Calls{Command: strings.Fields(test.command), Count: 1, Since: 100, Until: 200}
		if got := own.pick(test.found, test.others); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestNothingNew(t *testing.T) {
	self := func(pid int) bool { return pid == os.Getpid() }
	own, _ := readProcess(os.Getpid())
	born := own.began
	if !NothingNew(born+1, self) {
		t.Error("an older process counts as new")
	}
	if NothingNew(born, self) {
		t.Error("a new process is overlooked")
	}
	if NothingNew(born+1, func(int) bool { return false }) {
		t.Error("a container out of sight counts as idle")
	}
}

func TestKillAllSparesWhatIsOutside(t *testing.T) {
	left, other := exec.CommandContext(t.Context(), "sleep", "600"), exec.CommandContext(t.Context(), "sleep", "600")
	if err := errors.Join(left.Start(), other.Start()); err != nil {
		t.Fatal(err)
	}
	if err := KillAll(func(pid int) bool { return pid == left.Process.Pid }); err != nil {
		t.Error(err)
	}
	_ = other.Process.Signal(syscall.SIGTERM)
	if killed, spared := left.Wait(), other.Wait(); fmt.Sprint(killed, "; ", spared) != "signal: killed; signal: terminated" {
		t.Errorf("they ended with %v and %v", killed, spared)
	}
}
