package execkill

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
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

// Find is for a runtime that does not tell a command's PID. It returns the
// processes with those arguments that were started from outside the container,
// at since or later and before until. A program that has replaced itself is not found.
func Find(command []string, since, until Moment, mainPID int, inside func(pid int) bool) (leaders []int) {
	table, _ := readProcesses(inside)
	for pid, p := range table {
		if _, startedInside := table[p.parent]; startedInside || pid == mainPID || p.session != pid || !runs(pid, command) {
			continue
		}
		if began := startOf(pid); since <= began && began < until {
			leaders = append(leaders, pid)
		}
	}
	return leaders
}

// NothingNew reports whether a container's processes are in sight, and all older
// than since. One that runc is still setting up does not count.
func NothingNew(since Moment, inside func(pid int) bool) bool {
	table, _ := readProcesses(inside)
	for pid := range table {
		if startOf(pid) >= since && !runs(pid, []string{"runc", "init"}) {
			return false
		}
	}
	return len(table) > 0
}

// runs allows for a script, which shows behind its interpreter and with its full path.
func runs(pid int, command []string) bool {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return bytes.HasSuffix(line, []byte(strings.Join(command, "\x00")+"\x00"))
}

func startOf(pid int) Moment {
	// The count is from the end of the name, which may hold anything.
	const startField = 19
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= startField {
		return -1
	}
	ticks, _ := strconv.ParseInt(string(fields[startField]), 10, 64)
	return Moment(ticks)
}
