package openfiles

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestRaised(t *testing.T) {
	for inherited, want := range map[Limit]Limit{
		{1024, 524288}:     {524288, 524288},
		{1024, 4096}:       {4096, 4096},
		{1024, 1073741816}: {1048576, 1073741816},
		{512, 524288}:      {512, 524288},
		{65536, 524288}:    {65536, 524288},
	} {
		if got := inherited.Raised(); got != want {
			t.Errorf("%v became %v; want %v", inherited, got, want)
		}
	}
}

func TestOnlyASandboxTellsItsLimit(t *testing.T) {
	var own syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &own); err != nil {
		t.Fatal(err)
	}
	if got, known := Of(os.Getpid()); !known || got != (Limit{own.Cur, own.Max}) {
		t.Errorf("got %v, %v; want %v", got, known, own)
	}
	if got, known := Inherited("0123456789abcdef", os.Getpid()); known {
		t.Errorf("a stranger told %v", got)
	}
}

func TestLimitIsReadOnceRuncHasGone(t *testing.T) {
	process := exec.Command("sh", "-c", `echo -n 'runc:[2:INIT]' >/proc/$$/comm; echo; sleep 0.05; ulimit -Sn 77; exec cat`)
	input, _ := process.StdinPipe()
	output, _ := process.StdoutPipe()
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = input.Close(), process.Wait() }()
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	// Every cgroup's path holds this.
	if got, _ := Inherited("/", process.Process.Pid); got.Soft != 77 {
		t.Errorf("got %v", got)
	}
}
