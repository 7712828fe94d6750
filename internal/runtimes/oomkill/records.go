package oomkill

import (
	"bytes"
	"strconv"
	"strings"
	"time"
)

const (
	marker = "podagent: reading the OOM kills above"
	// markerPriority is the facility daemon at the level debug.
	markerPriority = "<31>"
	// lastKernelPriority ends the facility kern, which no program can log under.
	lastKernelPriority = 7
)

// kill is a process that the OOM killer ended.
type kill struct {
	pid int
	// cgroup is empty beyond ten kills in five seconds, when the kernel leaves out its report.
	cgroup string
	// logged is on the log's clock, and at on the wall's.
	logged time.Duration
	at     time.Time
}

// findings is what a stretch of the log holds.
type findings struct {
	kills []kill
	// marked is when the last marker was logged.
	marked time.Duration
}

// add takes a record of the form priority,sequence,microseconds,flags;text.
func (f *findings) add(record []byte) {
	if !bytes.Contains(record, []byte("task_memcg=")) && !bytes.Contains(record, []byte("Killed process ")) && !bytes.Contains(record, []byte(marker)) {
		return
	}
	header, text, _ := strings.Cut(string(record), ";")
	text, _, _ = strings.Cut(text, "\n")
	fields := strings.Split(header, ",")
	if len(fields) < 3 {
		return
	}
	logged := time.Duration(leadingNumber(fields[2])) * time.Microsecond
	if text == marker {
		f.marked = logged
	}
	if leadingNumber(fields[0]) > lastKernelPriority {
		return
	}
	// A report and the line after it tell of the same kill.
	if k := parseKill(text); k.pid != 0 && (len(f.kills) == 0 || k.cgroup != "" || f.kills[len(f.kills)-1].pid != k.pid) {
		k.logged = logged
		f.kills = latest(append(f.kills, k))
	}
}

// parseKill goes by the ends of a line, since the name of a process, in its middle, can be any text.
func parseKill(text string) kill {
	if report, ok := strings.CutPrefix(text, "oom-kill:"); ok {
		_, victim, _ := strings.Cut(report, ",task_memcg=")
		cgroup, _, _ := strings.Cut(victim, ",task=")
		if i := strings.LastIndex(victim, ",pid="); i >= 0 {
			return kill{pid: int(leadingNumber(victim[i+len(",pid="):])), cgroup: strings.Clone(cgroup)}
		}
	}
	cause, victim, _ := strings.Cut(text, ": Killed process ")
	if cause == "Memory cgroup out of memory" || strings.HasPrefix(cause, "Out of memory") {
		return kill{pid: int(leadingNumber(victim))}
	}
	return kill{}
}

func leadingNumber(text string) int64 {
	number, _ := strconv.ParseInt(strings.TrimSuffix(text, strings.TrimLeft(text, "0123456789")), 10, 64)
	return number
}
