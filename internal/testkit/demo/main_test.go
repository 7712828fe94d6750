package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

const asDemo = "RUN_AS_DEMO"

func TestMain(m *testing.M) {
	if os.Getenv(asDemo) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

func demo(t *testing.T, line string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), os.Args[0], strings.Fields(line)...)
	command.Env = []string{asDemo + "=1", "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + t.TempDir()}
	command.Dir = t.TempDir()
	return command
}

func TestChains(t *testing.T) {
	server := httptest.NewServer(site("box", "hi", "/missing", "/missing"))
	defer server.Close()
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = socket.Close() }()
	go func() { _ = echoDatagrams(socket, "box") }()
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	defer func() { _ = silent.Close() }()
	for _, test := range []struct {
		line, stdout, stderr string
		code                 int
	}{
		{line: "echo a b -- warn c -- exit 7 -- echo d", stdout: "a b\n", stderr: "c\n", code: 7},
		{line: "write f old -- write f a b -- append f c -- touch f -- await f -- cat f", stdout: "a b\nc\n"},
		{line: "touch f -- rm f -- cat f -- echo no", stderr: "demo: cat: open f: no such file", code: 1},
		{line: "spawn touch f -- await f -- sleep 1ms -- lines 2", stdout: "line 1\nline 2\n"},
		{line: "get " + server.URL, stdout: "Hello from box: hi\n"},
		{line: "get " + server.URL + "/none", stdout: "404 page not found\n", stderr: "404 Not Found", code: 1},
		{line: "get " + server.URL + "/slow/1ms", stdout: "Hello from box: hi\n"},
		{line: "udp " + socket.LocalAddr().String() + " a b", stdout: "box: a b\n"},
		{line: "get " + server.URL + "/client -- udp " + socket.LocalAddr().String() + " client", stdout: "127.0.0.1\n127.0.0.1\n"},
		{line: "connect " + server.Listener.Addr().String() + " -- connect 127.0.0.1", stderr: "connect: dial tcp: address 127.0.0.1: missing port", code: 1},
		{line: "timeout 20ms -- get " + server.URL + "/slow/1h", stderr: "get: timed out", code: 1},
		{line: "timeout 20ms -- udp " + silent.LocalAddr().String() + " a", stderr: "udp: timed out", code: 1},
		{line: "timeout 1ns -- connect " + server.Listener.Addr().String(), stderr: "connect: timed out", code: 1},
		{line: "timeout 0s", stderr: "not above 0", code: 1},
		// No name server is asked about a malformed name.
		{line: "resolve 127.0.0.1 -- lookup A 127.0.0.2 -- resolve a..b", stdout: "127.0.0.1\n127.0.0.2\n", stderr: "no such host", code: 1},
		{line: "lookup MX a", stderr: `unknown type "MX"`, code: 1},
		{line: "udp-from [::1]:1 127.0.0.1:1 a", stderr: "not an IPv4 address with a port", code: 1},
		{line: "mkdir d/e -- write d/f abc -- symlink f d/l -- ls d -- head d/l 9 -- head /dev/zero 7", stdout: "e\nf\nl\n4\n7\n"},
		{line: "mkdir d -- chmod d 1750 -- symlink d l -- stat l", stdout: fmt.Sprintf("mode=1750 uid=%d gid=%d type=dir\n", os.Geteuid(), os.Getegid())},
		{line: "tty -- read -- fstype /proc", stdout: "notty\nEOF\n0x9fa0 0\n"},
		{line: "sleep -- bogus", stderr: `unknown command "bogus"`, code: 2},
		{line: "echo a -- cat", stderr: `want "cat PATH"`, code: 2},
		{line: "pwd here", stderr: `want "pwd"`, code: 2},
		{line: "", stderr: "usage: demo", code: 2},
		{line: "sleep 5", stderr: "missing unit", code: 1},
	} {
		command := demo(t, test.line)
		var stderr strings.Builder
		command.Stderr = &stderr
		stdout, _ := command.Output()
		if code := command.ProcessState.ExitCode(); string(stdout) != test.stdout || !strings.Contains(stderr.String(), test.stderr) || code != test.code {
			t.Errorf("got stdout %q, stderr %q, code %d; want %+v", stdout, stderr.String(), code, test)
		}
	}
}

func TestBurnUsesThatMuchCPUTime(t *testing.T) {
	command := demo(t, "burn 50ms")
	if err := command.Run(); err != nil {
		t.Fatal(err)
	}
	if used := command.ProcessState.UserTime() + command.ProcessState.SystemTime(); used < 50*time.Millisecond {
		t.Errorf("used %v", used)
	}
}

func TestSIGTERM(t *testing.T) {
	for line, want := range map[string]int{
		"echo ready -- sleep": 0,
		"tick 1h":             0,
		"ignore-term -- echo ready -- await go -- sleep 50ms -- exit 3": 3,
	} {
		command := demo(t, line)
		stdout, err := command.StdoutPipe()
		check(t, err)
		check(t, command.Start())
		_, err = bufio.NewReader(stdout).ReadString('\n')
		check(t, err)
		check(t, command.Process.Signal(syscall.SIGTERM))
		check(t, os.WriteFile(filepath.Join(command.Dir, "go"), nil, 0o600))
		if err := command.Wait(); command.ProcessState.ExitCode() != want {
			t.Errorf("%s: ended with %v, want code %d", line, err, want)
		}
	}
}

func TestOnTerm(t *testing.T) {
	command := demo(t, "on-term /dev/stdout good bye -- echo ready -- sleep")
	pipe, err := command.StdoutPipe()
	check(t, err)
	check(t, command.Start())
	stdout := bufio.NewReader(pipe)
	_, err = stdout.ReadString('\n')
	check(t, err)
	check(t, command.Process.Signal(syscall.SIGTERM))
	if rest, _ := io.ReadAll(stdout); string(rest) != "good bye\n" {
		t.Errorf("wrote %q", rest)
	}
	check(t, command.Wait())
}

func TestHealth(t *testing.T) {
	const up, down = "\x00\x00\x00\x00\x02\x08\x01", "\x00\x00\x00\x00\x02\x08\x02"
	for _, test := range []struct{ unhealthy, request, response, code string }{
		{"/missing", "\x00\x00\x00\x00\x00", up, "0"},
		{"/", "\x00\x00\x00\x00\x00", down, "0"},
		{"/missing", "\x00\x00\x00\x00\x04\x0a\x02up", up, "0"},
		{"/missing", "\x00\x00\x00\x00\x06\x0a\x04down", down, "0"},
		{"/missing", "\x00\x00\x00\x00\x03\x0a\x01x", "", "5"},
		{"/missing", "\x00\x00\x00\x00\x01\x0a", "", "13"},
	} {
		response := httptest.NewRecorder()
		health(test.unhealthy)(response, httptest.NewRequest(http.MethodPost, "/grpc.health.v1.Health/Check", strings.NewReader(test.request)))
		if code := response.Header().Get("Grpc-Status"); response.Body.String() != test.response || code != test.code {
			t.Errorf("got %q and code %s, want %q", response.Body, code, test)
		}
	}
}

func TestSiteFollowsFiles(t *testing.T) {
	marker := filepath.Join(t.TempDir(), "unhealthy")
	expect := func(path string, code int, body string) {
		t.Helper()
		response := httptest.NewRecorder()
		site("box", "", marker, marker).ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
		if got, _ := io.ReadAll(response.Body); response.Code != code || !strings.Contains(string(got), body) {
			t.Errorf("%s: %d %q, want %d %q", path, response.Code, got, code, body)
		}
	}
	expect("/healthz", 200, "ok")
	expect("/readyz", 503, "not ready")
	expect("/files"+marker, 404, "no such file")
	check(t, os.WriteFile(marker, []byte("content"), 0o600))
	expect("/readyz", 200, "ok")
	expect("/healthz", 503, "unhealthy")
	expect("/files"+marker, 200, "content")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
