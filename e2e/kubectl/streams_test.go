//go:build e2e

package kubectl

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func logs(u *user) {
	u.run(u.pod("talk", u.container("main", "lines 5 -- await /tmp/more -- warn later -- await /tmp/end -- exit 1"), u.container("side", "echo aside -- sleep")))
	const five = "line 1\nline 2\nline 3\nline 4\nline 5\n"
	u.await("logs talk", "line 5")
	u.prints("logs talk", five)
	u.await("logs talk -c side", `\Aaside\n\z`)
	u.prints("logs talk --tail=2", "line 4\nline 5\n")
	u.prints("logs talk --tail=0", "")
	u.prints("logs talk --limit-bytes=9", "line 1\nli")
	u.prints("logs talk --since=1h", five)
	u.await("logs talk --since=1s", `\A\z`)
	u.prints("logs talk --since-time=2001-01-01T00:00:00Z", five)
	u.prints("logs talk --since-time=2201-01-01T00:00:00Z", "")
	u.kubectl("logs talk --timestamps", `^\d{4}-\S+Z line 1$`)
	u.kubectl("logs -l app=talk --all-containers --prefix", `^\[pod/talk/side\] aside$`)
	u.refused("logs talk -p", "BadRequest", "no earlier run")
	u.refused("get --raw /api/v1/namespaces/logs/pods/talk/log", "BadRequest", "main, side")
	u.refused("get --raw /api/v1/namespaces/logs/pods/talk/log?container=main&tailLines=-1", "BadRequest", "tailLines")

	follower := u.begin(u.command("logs talk -f"))
	follower.await("line 5")
	u.kubectl("exec talk -- /demo touch /tmp/more")
	follower.await("^later$")
	// The container may end before the command has.
	u.try("exec talk -- /demo touch /tmp/end")
	if code := follower.exitCode(); code != 0 {
		u.Errorf("the followed log ended with exit code %d", code)
	}
	u.await("logs talk -p", "^later$")
}

func top(u *user) {
	u.run(u.pod("busy", u.container("main", "alloc 32 -- echo full -- burn 3s -- sleep")) + u.pod("idle", u.container("main", "sleep")))
	u.kubectl("top pod", `^busy +\d+m +\d+Mi`, `^idle +\d+m +\dMi`)
	u.await("top pod busy", `^busy +[1-9]\d*m +[34]\dMi`)
	u.kubectl("top pod -A --containers -l app=idle --no-headers", `\Atop +idle +main +\d+m +\dMi *\n\z`)
	u.kubectl("top node", `^`+nodeName+` +[1-9]\d*m +\d+% +[1-9]\d*Mi +\d+%`)
	u.kubectl("top node "+nodeName, `^`+nodeName)
	u.refused("top pod absent", "NotFound")
}

// checkProtocol fails if kubectl had to fall back from its first choice.
func (u *user) checkProtocol(verboseOutput string) {
	u.Helper()
	method := "GET"
	if u.spdy {
		method = "POST"
	}
	if !matches(verboseOutput, `verb="`+method+`".*/(exec|attach|portforward)`) || matches(verboseOutput, `(?i)fallback`) {
		u.Errorf("want one upgrade, by %s:\n%s", method, verboseOutput)
	}
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func execAndCopy(u *user) {
	u.run(u.pod("shell", u.container("main", "mkdir /bin -- symlink /demo /bin/tar -- symlink /demo /bin/test -- echo linked -- sleep")))
	u.await("logs shell", "linked")
	u.checkProtocol(u.try("exec -v=6 shell -- /demo echo").stderr)
	if got := u.try("exec shell -- /demo echo out -- warn err -- exit 7"); got.code != 7 || got.stdout != "out\n" || !strings.HasPrefix(got.stderr, "err\n") {
		u.Errorf("want both outputs apart and code 7 from %v", got)
	}
	if got := u.try("exec shell -- /absent"); got.code == 0 || !strings.Contains(got.stdout+got.stderr, "/absent") {
		u.Errorf("want a failure that names the program from %v", got)
	}

	data := noise(8 << 20)
	relay := u.command("exec -i shell -- /demo relay")
	relay.Stdin = strings.NewReader(data)
	if got := u.finish(relay); got.code != 0 || got.stdout != data {
		u.Errorf("%d of %d bytes came back, with code %d: %s", len(got.stdout), len(data), got.code, got.stderr)
	}

	u.kubectl("cp " + filepath.Dir(u.file("data", data)) + " shell:/tmp/copy")
	u.kubectl("cp " + u.file("note", "noted") + " shell:/tmp/copy")
	back := u.TempDir()
	u.kubectl("cp shell:tmp/copy " + back)
	for name, want := range map[string]string{"data": data, "note": "noted"} {
		if got, err := os.ReadFile(filepath.Join(back, name)); string(got) != want {
			u.Errorf("%s came back with %d of %d bytes: %v", name, len(got), len(want), err)
		}
	}

	terminal, resize := u.onTerminal("exec -it shell -- /demo tty -- await-size 80x24 -- await-size 132x43 -- read -- exit 3")
	terminal.await(`^tty\r\n(?s:.*)size 80x24`)
	resize(132, 43)
	terminal.await("size 132x43")
	terminal.send("typed\r")
	if code := terminal.exitCode(); code != 3 {
		u.Errorf("the terminal's command ended with code %d, want 3", code)
	}

	abandoned := u.begin(u.command("exec shell -- /demo echo begun -- sleep 77h"))
	abandoned.await("begun")
	abandoned.kill()
	u.awaitNoProcess("shell", "77h")
}

func (u *user) awaitNoProcess(pod, word string) {
	u.Helper()
	u.eventually("the command is killed", func() bool { return !strings.Contains(u.kubectl("exec "+pod+" -- /demo ps"), word) })
}

// onTerminal runs kubectl on a new pseudo-terminal of 80x24.
func (u *user) onTerminal(line string) (program *running, resize func(columns, rows uint16)) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	u.must(err)
	u.Cleanup(func() { _ = master.Close() })
	fd := int(master.Fd())
	u.must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	u.must(err)
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	u.must(err)
	defer slave.Close()
	resize = func(columns, rows uint16) {
		u.must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: columns, Row: rows}))
	}
	resize(80, 24)
	command := u.command(line)
	command.Stdin, command.Stdout, command.Stderr = slave, slave, slave
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	program = u.begin(command)
	program.input = master
	go func() { _, _ = io.Copy(program, master) }()
	return program, resize
}

func attach(u *user) {
	u.run(u.pod("joined",
		u.container("ticker", "tick 100ms"),
		u.container("echo", "relay", "stdin: true"),
		u.container("terminal", "await-size 80x24 -- relay", "stdin: true", "tty: true")))
	watcher := u.begin(u.command("attach -v=6 joined -c ticker"))
	watcher.await(`^tick \d+$`)
	u.checkProtocol(watcher.text())
	watcher.kill()

	typist := u.begin(u.command("attach -i joined -c echo"))
	typist.send("hello\n")
	typist.await("^hello$")
	typist.kill()

	terminal, _ := u.onTerminal("attach -it joined -c terminal")
	u.await("logs joined -c terminal", "size 80x24")
	terminal.send("typed\r")
	terminal.await(`typed\r\n(?s:.*)typed\r\n`)
	terminal.kill()
	u.kubectl("get pod joined", `3/3 +Running +0 `)
}

func portForward(u *user) {
	u.run(u.pod("echo", u.container("main", "tcp-echo 127.0.0.1:7000")))
	u.await("logs echo", "echoing")
	forwarder := u.begin(u.command("port-forward -v=6 --address 127.0.0.1 echo :7000 :7001"))
	dial := func(port string) *net.TCPConn {
		conn, err := net.Dial("tcp", forwarder.await(`^Forwarding from (\S+) -> ` + port)[1])
		u.must(err)
		u.Cleanup(func() { _ = conn.Close() })
		u.must(conn.SetDeadline(time.Now().Add(commandLimit)))
		return conn.(*net.TCPConn)
	}
	first, second := dial("7000"), dial("7000")
	u.checkProtocol(forwarder.text())
	_, _ = fmt.Fprintln(first, "one")
	if got, err := bufio.NewReader(first).ReadString('\n'); got != "one\n" {
		u.Errorf("got %q, %v", got, err)
	}

	// A client that leaves with replies on their way must not end the others' session.
	_, _ = io.WriteString(first, strings.Repeat("unread\n", 2000))
	u.must(first.SetLinger(0))
	u.must(first.Close())
	for _, conn := range []*net.TCPConn{second, dial("7000")} {
		_, _ = fmt.Fprintln(conn, "two")
		u.must(conn.CloseWrite())
		if got, err := io.ReadAll(conn); string(got) != "two\nbye\n" {
			u.Errorf("after a half-close: got %q, %v", got, err)
		}
	}
	dial("7001")
	forwarder.await("7001.*refused")
}

func TestStreamsEndWithTheAgent(t *testing.T) {
	t.Parallel()
	u := start(t)
	u.run(u.pod("web", u.container("main", "echo begun -- sleep")))
	spdy := *u
	spdy.spdy = true
	var commands []*running
	for _, u := range []*user{u, &spdy} {
		commands = append(commands, u.begin(u.command("exec web -- /demo echo begun -- sleep 77h")))
	}
	follower := u.begin(u.command("logs -f web"))
	for _, stream := range append(commands, follower) {
		stream.await("begun")
	}
	u.agent.Stop()
	for _, command := range commands {
		if code := command.exitCode(); code != 1 || !strings.Contains(command.text(), "podagent is stopping") {
			t.Errorf("a command that was cut ended with code %d: %s", code, command.text())
		}
	}
	if follower.exitCode() < 0 {
		t.Error("the followed log did not end")
	}
	u.agent.Start()
	u = u.with()
	u.awaitNoProcess("web", "77h")
	u.kubectl("get pod web", `1/1 +Running +0 `)
}
