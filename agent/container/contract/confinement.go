package contract

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
)

const denyMkdir = `{
  "defaultAction": "SCMP_ACT_ALLOW",
  "syscalls": [{"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}]
}`

func (s *suite) confined(in pod, security container.Security, line string) container.Config {
	config := s.config(in, strings.Fields(line)...)
	config.Security = security
	return config
}

// kernelView returns a field of the /proc status of a process under security.
func (s *suite) kernelView(in pod, security container.Security, field string) string {
	s.Helper()
	_, rest, _ := strings.Cut(s.output(in, s.confined(in, security, "cat /proc/self/status")), "\n"+field+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func (s *suite) capabilities(in pod, security container.Security) uint64 {
	s.Helper()
	mask, err := strconv.ParseUint(s.kernelView(in, security, "CapEff"), 16, 64)
	s.must(err)
	return mask
}

func testCapabilities(s *suite) {
	const kill, admin = uint64(1) << unix.CAP_KILL, uint64(1) << unix.CAP_NET_ADMIN
	web := s.runPod("web")
	usual := s.capabilities(web, container.Security{})
	if usual&(kill|admin) != kill {
		s.Fatalf("by default: %x", usual)
	}
	for _, test := range []struct {
		add, drop string
		want      uint64
	}{
		{"NET_ADMIN", "KILL", usual&^kill | admin},
		{"NET_ADMIN KILL", "NET_ADMIN KILL", usual &^ kill},
		{"NET_ADMIN KILL", "ALL KILL", admin},
		{"ALL KILL", "ALL", kill},
		{"ALL", "ALL", 0},
	} {
		if got := s.capabilities(web, container.Security{AddCapabilities: strings.Fields(test.add), DropCapabilities: strings.Fields(test.drop)}); got != test.want {
			s.Errorf("add %s, drop %s: got %x, want %x", test.add, test.drop, got, test.want)
		}
	}
}

// testSafeDefaults is about what one runtime does unasked and another does not.
func testSafeDefaults(s *suite) {
	web := s.runPod("web")
	id := s.run(web, "sleep")
	mounts := s.exec(id, "cat /proc/self/mountinfo")
	s.wantText("guarded", mounts, " /proc/sys ro,")
	s.wantText("hidden", mounts, " /sys/firmware ro,")
	s.equal("the lowest port of any user", s.exec(id, "cat /proc/sys/net/ipv4/ip_unprivileged_port_start"), "0\n")

	config, missing := s.config(web, "sleep"), filepath.Join(s.TempDir(), "missing")
	config.Mounts = []container.Mount{{HostPath: missing, ContainerPath: "/data"}}
	s.wantText("a missing host path", fmt.Sprint(errorOf(s.Runtime.CreateContainer(s.ctx, web.sandbox, config))), missing)
	s.wantError("the path afterwards", errorOf(os.Stat(missing)), os.ErrNotExist)
}

func testUser(s *suite) {
	web := s.runPod("web")
	s.equal("a user alone", s.output(web, s.confined(web, container.Security{User: "1000"}, "id")), "uid=1000 gid=0 groups=0\n")

	const want = "uid=1000 gid=2000 groups=2000,3000,4000\n"
	security := container.Security{User: "1000", Group: "2000", SupplementalGroups: []int64{4000, 3000}}
	s.equal("with groups", s.output(web, s.confined(web, security, "id")), want)
	s.equal("in an exec", s.exec(s.start(web, s.confined(web, security, "sleep")), "id"), want)

	s.equal("escalation by default", s.kernelView(web, container.Security{}, "NoNewPrivs"), "0")
	s.equal("escalation refused", s.kernelView(web, container.Security{NoNewPrivileges: true}, "NoNewPrivs"), "1")
}

func testSeccomp(s *suite) {
	web, profile := s.runPod("web"), filepath.Join(s.TempDir(), "profile.json")
	s.equal("by default", s.kernelView(web, container.Security{}, "Seccomp"), "2")
	s.equal("unconfined", s.kernelView(web, container.Security{SeccompUnconfined: true}, "Seccomp"), "0")

	config := s.confined(web, container.Security{SeccompProfile: profile}, "mkdir /tmp/d -- echo made")
	s.wantText("a missing profile", fmt.Sprint(errorOf(s.Runtime.CreateContainer(s.ctx, web.sandbox, config))), profile)
	s.must(os.WriteFile(profile, []byte(denyMkdir), 0o600))
	s.wantText("under a profile", s.output(web, config), "operation not permitted")
}

func testPrivileged(s *suite) {
	web, profile := s.runPod("web"), filepath.Join(s.TempDir(), "profile.json")
	s.must(os.WriteFile(profile, []byte(denyMkdir), 0o600))
	privileged := container.Security{Privileged: true, DropCapabilities: []string{"ALL"}, SeccompProfile: profile}
	allButOne := container.Security{AddCapabilities: []string{"ALL", "KILL"}, DropCapabilities: []string{"KILL"}}
	if s.CannotBePrivileged {
		for _, security := range []container.Security{privileged, allButOne} {
			id := s.create(web, s.confined(web, security, "sleep"))
			s.wantText("the refusal", fmt.Sprint(s.Runtime.StartContainer(s.ctx, id)), "capabilit")
			s.equal("reason", s.status(id).Reason, container.ReasonStartError)
			s.wantText("the message", s.status(id).Message, "capabilit")
		}
		return
	}
	all := s.capabilities(web, privileged)
	s.equal("SYS_ADMIN", all>>unix.CAP_SYS_ADMIN&1, uint64(1))
	s.equal("all but one", s.capabilities(web, allButOne), all&^(1<<unix.CAP_KILL))
	s.equal("seccomp", s.kernelView(web, privileged, "Seccomp"), "0")
}

// andPrivileged adds a privileged variant of the first, where the host has them.
func (s *suite) andPrivileged(variants ...container.Security) []container.Security {
	if s.CannotBePrivileged {
		return variants
	}
	privileged := variants[0]
	privileged.Privileged = true
	return append(variants, privileged)
}

func testSysctls(s *suite) {
	config := sandboxConfig("web")
	config.Sysctls = []corev1.Sysctl{{Name: "kernel.shm_rmid_forced", Value: "1"}, {Name: "net/ipv4/ip_local_port_range", Value: "20000 21000"},
		{Name: "net.ipv4.conf.eth0.arp_ignore", Value: "2"}}
	web := s.runSandbox(config)
	got := s.output(web, s.config(web, "cat", "/proc/sys/kernel/shm_rmid_forced", "--", "cat", "/proc/sys/net/ipv4/ip_local_port_range",
		"--", "cat", "/proc/sys/net/ipv4/conf/eth0/arp_ignore"))
	s.equal("values", got, "1\n20000\t21000\n2\n")

	config.Sysctls = []corev1.Sysctl{{Name: "net.ipv4.no_such_setting", Value: "1"}}
	s.wantText("an unknown name", fmt.Sprint(errorOf(s.Runtime.RunPod(s.ctx, config))), "no_such_setting")
}

func testTerminal(s *suite) {
	web := s.runPod("web")
	s.equal("by default", s.output(web, s.config(web, "tty", "--", "read")), "notty\nEOF\n")

	config := s.config(web, "tty", "--", "read")
	config.Stdin = true
	piped := s.start(web, config)
	config.TTY = true
	terminal := s.start(web, config)
	s.awaitLog(piped, "notty\n")
	if s.LogsLoseCR {
		s.awaitLog(terminal, "tty\n")
	} else {
		s.awaitLog(terminal, "tty\r\n")
	}
	for _, id := range []container.ID{piped, terminal} {
		s.equal("an exec", s.exec(id, "tty -- read"), "notty\nEOF\n")
		s.equal("state with stdin open", s.status(id).State, container.StateRunning)
	}
}

func testMemoryRequest(s *suite) {
	web := s.runPod("web")
	for _, resources := range []container.Resources{{MemoryRequest: 1}, {MemoryRequest: 1 << 50}, {MemoryRequest: 128 << 20, MemoryLimit: 64 << 20}} {
		config := s.config(web, "echo", "ran")
		config.Resources = resources
		s.equal(fmt.Sprintf("%+v", resources), s.output(web, config), "ran\n")
	}
}
