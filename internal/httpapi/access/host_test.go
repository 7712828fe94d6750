package access

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
)

const (
	callerInode = 777
	session     = "/user.slice/session-1.scope"
	service     = "/system.slice/podagent.service"
)

var (
	podCgroup   = "/system.slice/docker-" + strings.Repeat("ab", 32) + ".scope"
	agentCgroup = "/docker/" + strings.Repeat("cd", 32)
)

// fakeProcess is written out as /proc shows it. Without holds, it is either not
// the caller or one whose descriptors cannot be read.
type fakeProcess struct {
	name, cgroup           string
	holds, nested, bridged bool
	exiting                bool
	threads                int
}

type fakeHost struct {
	agentCgroup string
	// madeIn is the socket's cgroup on a v2 host, and empty on v1.
	madeIn                string
	inNamespace, hidesPID bool
	processes             []fakeProcess
}

func writeFile(path, content string) {
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	file := must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644))
	must(file.WriteString(content))
	check(file.Close())
}

func symlink(target, path string) {
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.Symlink(target, path))
}

func (f fakeHost) vouch(t *testing.T) error {
	root := t.TempDir()
	proc, tree := root+"/proc", root+"/cgroup"
	writeFile(root+"/network/dev", "")
	write := func(pid string, p fakeProcess) {
		dir, flags, pids := proc+"/"+pid, 0x400100, pid
		if p.exiting {
			flags |= flagExiting
		}
		if p.nested {
			pids += "\t1"
		}
		writeFile(dir+"/stat", fmt.Sprintf("%s (%s) S 1 1 1 0 -1 %d 0 0 0 0 0 0 0 0 20 0 %d 0 9\n", pid, cmp.Or(p.name, "a) (b"), flags, max(p.threads, 1)))
		writeFile(dir+"/status", "Name:\tx\nNSpid:\t"+pids+"\nNSpgid:\t1\t1\n")
		if f.madeIn == "" {
			writeFile(dir+"/cgroup", "4:memory:"+p.cgroup+"\n0::/\n")
		} else {
			writeFile(dir+"/cgroup", "0::"+p.cgroup+"\n")
			writeFile(tree+p.cgroup+"/cgroup.procs", pid+"\n")
		}
		if p.bridged {
			writeFile(dir+"/net/dev", "")
		} else {
			symlink(root+"/network", dir+"/net")
		}
		symlink("socket:[7777]", dir+"/fd/3")
		if p.holds {
			symlink(fmt.Sprintf("socket:[%d]", callerInode), dir+"/fd/4")
		}
	}
	write("self", fakeProcess{cgroup: cmp.Or(f.agentCgroup, service)})
	namespace := initialPIDNamespace
	if f.inNamespace {
		namespace = "pid:[4026532999]"
	}
	symlink(namespace, proc+"/self/ns/pid")
	if !f.hidesPID {
		write("1", fakeProcess{cgroup: "/init.scope"})
	}
	for i, p := range f.processes {
		write(fmt.Sprint(100+i), p)
	}
	peer := socket{uid: uint32(os.Geteuid()), inode: callerInode, cgroup: 1}
	if f.madeIn != "" {
		writeFile(tree+"/cgroup.controllers", "")
		if info, err := os.Stat(tree + f.madeIn); err == nil {
			peer.cgroup = info.Sys().(*syscall.Stat_t).Ino
		}
	}
	var err error
	synctest.Test(t, func(*testing.T) { err = newHost(proc, cgroupTree(tree)).vouchFor(peer) })
	return err
}

func TestVouchFor(t *testing.T) {
	type list = []fakeProcess
	var (
		shell      = fakeProcess{cgroup: session, holds: true}
		unreadable = fakeProcess{cgroup: session}
		hostPod    = fakeProcess{cgroup: podCgroup, nested: true}
		bridgedPod = fakeProcess{cgroup: podCgroup, nested: true, bridged: true}
	)
	for name, test := range map[string]struct {
		host fakeHost
		want error
	}{
		"shell beside a host-network pod": {fakeHost{processes: list{shell, hostPod}}, nil},
		"pod":                             {fakeHost{processes: list{{cgroup: podCgroup, nested: true, holds: true}}}, errContainer},
		"pod with the host's pids":        {fakeHost{processes: list{{cgroup: podCgroup, holds: true}}}, errContainer},
		"container with no telling name":  {fakeHost{processes: list{{cgroup: "/mine", nested: true, holds: true}}}, errContainer},
		"caller that is ending":           {fakeHost{processes: list{{cgroup: "/", exiting: true, holds: true}}}, errHidden},

		"shell in the agent's container": {fakeHost{agentCgroup: agentCgroup, inNamespace: true, processes: list{{cgroup: agentCgroup, holds: true}}}, nil},
		"pod inside that container":      {fakeHost{agentCgroup: agentCgroup, processes: list{{cgroup: agentCgroup + podCgroup, holds: true}}}, errContainer},
		"caller outside that container":  {fakeHost{agentCgroup: agentCgroup, inNamespace: true}, errHidden},

		"unreadable, pods bridged":        {fakeHost{processes: list{unreadable, bridgedPod, {name: dockerProxy}}}, nil},
		"unreadable, a host-network pod":  {fakeHost{processes: list{unreadable, hostPod}}, errMayBeForeign},
		"unreadable, a relay":             {fakeHost{processes: list{unreadable, {name: "socat"}}}, errMayBeForeign},
		"unreadable, a zombie":            {fakeHost{processes: list{unreadable, {exiting: true, nested: true}}}, nil},
		"unreadable, threads of a zombie": {fakeHost{processes: list{unreadable, {exiting: true, threads: 2}}}, errMayBeForeign},
		"other users hidden":              {fakeHost{hidesPID: true}, errHidden},

		"v2 shell":                         {fakeHost{madeIn: session, processes: list{shell, hostPod}}, nil},
		"v2 unreadable shell beside a pod": {fakeHost{madeIn: session, hidesPID: true, processes: list{unreadable, hostPod}}, nil},
		"v2 unreadable pod":                {fakeHost{madeIn: podCgroup, processes: list{unreadable, hostPod}}, errContainer},
		"v2 socket handed to a shell":      {fakeHost{madeIn: podCgroup, processes: list{shell, hostPod}}, errContainer},
		"v2 unreadable relay":              {fakeHost{madeIn: "/relay", processes: list{{name: "nginx", cgroup: "/relay"}}}, errMayBeForeign},
		"v2 cgroup out of sight":           {fakeHost{madeIn: "/elsewhere"}, errHidden},
	} {
		if got := test.host.vouch(t); !errors.Is(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestNewestProcessesComeFirst(t *testing.T) {
	proc := t.TempDir()
	for _, name := range []string{"1", "300", "450", "9000", "32000", "self"} {
		writeFile(proc+"/"+name+"/stat", "")
	}
	writeFile(proc+"/loadavg", "0.1 0.2 0.3 1/80 455\n")
	if got, want := must(listProcesses(proc)), []int{450, 300, 1, 32000, 9000}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
