package execkill

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Moment counts hundredths of a second from boot, as /proc does.
type Moment int64

// Second is that much time.
const Second Moment = 100

// Now is the present Moment.
func Now() Moment {
	var now unix.Timespec
	// Every kernel that runs containers has this clock.
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return Moment(now.Nano() / 10_000_000)
}

// Calls are Count overlapping calls of one command, whose processes start at
// Since or later, and before Until.
type Calls struct {
	Command      []string
	Count        int
	Since, Until Moment
}

// leader is the first process of a command that was started from outside.
type leader struct {
	pid   int
	began Moment
	line  commandLine
}

// Find is for a runtime that does not tell a command's PID. It returns the first
// processes of own. others lists the other calls under way in the container.
func Find(own Calls, others func() []Calls, mainPID int, inside func(pid int) bool) []int {
	var found []leader
	table, _ := readProcesses(inside)
	for pid, p := range table {
		if _, startedInside := table[p.parent]; !startedInside && pid != mainPID && p.session == pid {
			found = append(found, leader{pid, p.began, commandLineOf(pid)})
		}
	}
	// Asked last, so that it has the call of each process that was found.
	return own.pick(found, others())
}

// pick knows a process by its arguments. One that has replaced itself, as `sh -c`
// does, is known by its start, or in doubt by a word that no other call has.
func (c Calls) pick(found []leader, others []Calls) []int {
	// A rival is a call whose process is not known: it may be late, or replaced too.
	var rivals []Calls
	for _, other := range others {
		found = slices.DeleteFunc(found, func(l leader) bool {
			// An older one is taken for the other's, unless an earlier run of this command may have left it.
			older := l.began < c.Since && other.Count > 0 && l.line.named() && !l.line.comesFrom(c.Command)
			theirs := l.began >= other.Since && (older || l.line.runs(other.Command))
			if theirs {
				other.Count--
			}
			return theirs
		})
		if other.Count > 0 {
			rivals = append(rivals, other)
		}
	}
	found = slices.DeleteFunc(found, func(l leader) bool { return l.began < c.Since || l.began >= c.Until })
	crowded := len(found) > c.Count || slices.ContainsFunc(found, func(l leader) bool { return l.line.runs(c.Command) })
	var exact, replaced []int
	for _, l := range found {
		doubt, claimed := crowded || len(others) > 0 && !l.line.named(), false
		for _, rival := range rivals {
			if rival.Since <= l.began {
				doubt, claimed = true, claimed || l.line.comesFrom(rival.Command)
			}
		}
		switch {
		case claimed:
		case l.line.runs(c.Command):
			exact = append(exact, l.pid)
		case !doubt || l.line.comesFrom(c.Command):
			replaced = append(replaced, l.pid)
		}
	}
	// With more processes than calls, one of them is somebody else's.
	switch {
	case len(exact) > c.Count:
		return nil
	case len(exact)+len(replaced) > c.Count:
		return exact
	}
	return append(exact, replaced...)
}

// NothingNew reports whether a container's processes are in sight, and all older
// than since. One that runc is still setting up does not count.
func NothingNew(since Moment, inside func(pid int) bool) bool {
	table, _ := readProcesses(inside)
	for pid, p := range table {
		if p.began >= since && !commandLineOf(pid).starting() {
			return false
		}
	}
	return len(table) > 0
}

// commandLine has a zero byte after each argument.
type commandLine string

func commandLineOf(pid int) commandLine {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return commandLine(line)
}

// runs allows for a script, which shows behind its interpreter and with its full path.
func (l commandLine) runs(command []string) bool {
	before, found := strings.CutSuffix("\x00"+string(l), strings.Join(command, "\x00")+"\x00")
	return found && (strings.HasSuffix(before, "\x00") || strings.HasSuffix(before, "/"))
}

func (l commandLine) starting() bool { return l.runs([]string{"runc", "init"}) }

// named is false while a process starts or ends.
func (l commandLine) named() bool { return l != "" && !l.starting() }

// comesFrom reports whether its last word stands whole in the command's last argument.
func (l commandLine) comesFrom(command []string) bool {
	words := strings.Split(strings.TrimSuffix(string(l), "\x00"), "\x00")
	// A word that is no UTF-8 matches nothing.
	found, _ := regexp.MatchString(`(^|[^\w.-])`+regexp.QuoteMeta(path.Base(words[len(words)-1]))+`($|[^\w.-])`, command[len(command)-1])
	return l.named() && found
}
