package oomkill

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"podagent/agent/container"
)

var (
	ourID = strings.Repeat("a", idLength)
	ours  = "/system.slice/docker-" + ourID + ".scope"
	other = "/docker/" + strings.Repeat("b", idLength)
)

func TestReason(t *testing.T) {
	const oom, failed, main, child = container.ReasonOOMKilled, container.ReasonError, 100, 101
	end := time.Unix(1_000_000, 0)
	before := func(lead time.Duration, cgroup string, pid int) kill {
		return kill{pid: pid, cgroup: cgroup, at: end.Add(-lead)}
	}
	for name, c := range map[string]struct {
		code   int32
		engine string
		pid    int
		kills  []kill
		want   string
	}{
		"the engine missed it":             {137, failed, main, []kill{before(0, ours, main)}, oom},
		"it was never seen to run":         {137, failed, 0, []kill{before(time.Second, ours, main)}, oom},
		"it took long to die":              {137, failed, main, []kill{before(time.Minute, ours, main)}, oom},
		"it failed of a child's kill":      {1, failed, main, []kill{before(time.Second, ours+"/worker", child)}, oom},
		"somebody killed it":               {137, failed, main, nil, failed},
		"another container ran out":        {137, failed, 0, []kill{before(0, other, main)}, failed},
		"it outlived a child's kill":       {137, oom, main, []kill{before(time.Hour, ours, child)}, failed},
		"and then ran out itself":          {137, failed, main, []kill{before(time.Hour, ours, child), before(0, ours, main)}, oom},
		"and perhaps lost another child":   {137, oom, main, []kill{before(time.Hour, ours, child), before(0, "", 102)}, oom},
		"the log knows nothing":            {137, oom, main, []kill{before(0, other, 7)}, oom},
		"in a burst, by its PID":           {137, failed, main, []kill{before(10*time.Second, "", main)}, oom},
		"in a burst of others":             {137, failed, main, []kill{before(0, "", 7)}, failed},
		"in a burst, by the time":          {137, failed, 0, []kill{before(time.Second, "", 7)}, oom},
		"in a burst, in a PID namespace":   {137, failed, foreignPID, []kill{before(0, "", 7)}, failed},
		"after a burst":                    {137, failed, 0, []kill{before(10*time.Second, "", 7)}, failed},
		"before a burst":                   {137, failed, 0, []kill{before(-10*time.Second, "", 7)}, failed},
		"in a burst, but not by a signal":  {1, failed, 0, []kill{before(0, "", 7)}, failed},
		"an earlier process with that PID": {137, failed, main, []kill{before(3*time.Hour, "", main)}, failed},
	} {
		status := container.Status{ID: container.ID(ourID), ExitCode: c.code, Reason: c.engine, CreatedAt: end.Add(-2 * time.Hour), FinishedAt: end}
		if got := reasonFor(status, c.pid, c.kills); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// fakeLog has a clock that agrees with no other.
type fakeLog struct {
	zero    time.Time
	unread  []string
	writes  int
	refuses bool
}

func (f *fakeLog) log(priority int, text string) {
	f.unread = append(f.unread, fmt.Sprintf("%d,9,%d,-;%s\n", priority, time.Since(f.zero).Microseconds(), text))
}

func (f *fakeLog) report(cgroup, name string, pid int) {
	f.log(6, fmt.Sprintf("oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=%s,mems_allowed=0,oom_memcg=/,task_memcg=%s,task=%s,pid=%d,uid=0", ourID, cgroup, name, pid))
}

func (f *fakeLog) killed(priority int, cause string, pid int) {
	f.log(priority, fmt.Sprintf("%s: Killed process %d (demo) total-vm:1488716kB, anon-rss:32256kB, file-rss:0kB, shmem-rss:0kB, UID:0 pgtables:168kB oom_score_adj:0", cause, pid))
}

func (f *fakeLog) drain(visit func([]byte)) {
	for _, record := range f.unread {
		visit([]byte(record))
	}
	f.unread = nil
}

func (f *fakeLog) write(line string) error {
	if f.writes++; !f.refuses {
		f.log(31, strings.TrimSpace(strings.TrimPrefix(line, markerPriority)))
	}
	return nil
}

func newFakeLog() (*fakeLog, *kernelLog) {
	f := &fakeLog{zero: time.Now().Add(-99 * time.Hour)}
	return f, &kernelLog{open: func() device { return f }}
}

func TestKillsAreReadAndDated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, log := newFakeLog()
		began := time.Now()
		f.report(ours, "demo", 1)
		f.killed(3, "Memory cgroup out of memory", 1)
		time.Sleep(time.Minute)
		f.killed(3, "Out of memory", 2)
		f.report(other, "x,pid=9,task=", 3)
		f.killed(11, "Out of memory", 4)
		f.killed(3, "some driver", 5)
		time.Sleep(time.Hour)

		want := fmt.Sprintf("1 %s 0s; 2  1m0s; 3 %s 1m0s; ", ours, other)
		for range 2 {
			var got string
			for _, k := range log.kills() {
				got += fmt.Sprintf("%d %s %v; ", k.pid, k.cgroup, k.at.Sub(began))
			}
			if got != want || f.writes != 1 {
				t.Errorf("after %d writes got %q, want %q", f.writes, got, want)
			}
		}
	})
}

func TestOnlyTheLatestKillsAreKept(t *testing.T) {
	f, log := newFakeLog()
	for pid := 1; pid <= 3*maxKills; pid++ {
		if f.killed(3, "Out of memory", pid); pid == maxKills {
			log.kills()
		}
	}
	if kills := log.kills(); len(kills) != maxKills || kills[0].pid != 2*maxKills+1 {
		t.Errorf("%d kills, from %+v", len(kills), kills[0])
	}
}

func TestKillsThatCannotBeDatedAreNotUsed(t *testing.T) {
	f, log := newFakeLog()
	f.refuses = true
	f.log(31, marker)
	f.report(ours, "demo", 1)
	if kills := log.kills(); len(kills) > 0 {
		t.Errorf("got %+v", kills)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add("6,1,2,-;oom-kill:constraint=CONSTRAINT_NONE,global_oom,task_memcg=/a,task=b,pid=3,uid=0\n")
	f.Add("3,1,2,-,caller=T1;Out of memory: Killed process 3 (b)\n KEY=value\n")
	f.Fuzz(func(t *testing.T, record string) {
		var found findings
		if found.add([]byte(record)); len(found.kills) > 0 && found.kills[0].pid == 0 {
			t.Errorf("a kill of no process: %+v", found.kills)
		}
	})
}
