package contract

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"podagent/agent/container"
)

// mountMemory mounts a tmpfs of 1 MiB that anyone may write, until the test ends.
func (s *suite) mountMemory(dir string) string {
	s.Helper()
	s.must(os.MkdirAll(dir, 0o755))
	s.must(unix.Mount("tmpfs", dir, "tmpfs", 0, "size=1m"))
	s.Cleanup(func() { s.must(unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

// testAgentFiles mounts what the agent does, over files that a runtime makes too.
func testAgentFiles(s *suite) {
	for _, shared := range []container.Namespaces{{}, {HostIPC: true}, {HostNetwork: true}} {
		web := s.runSharing("web", shared)
		for _, security := range s.andPrivileged(container.Security{ReadOnlyRoot: true, User: "1000"}, container.Security{}) {
			dir, what := s.TempDir(), fmt.Sprintf("%+v, %+v", shared, security)
			config := s.confined(web, security, "cat /etc/hosts -- cat /etc/resolv.conf -- write /dev/termination-log bye -- "+
				"touch /dev/shm/f -- fstype /dev/shm -- touch /tmp/f")
			config.Mounts = []container.Mount{{HostPath: s.mountMemory(dir + "/shm"), ContainerPath: "/dev/shm"}}
			for _, path := range []string{"/etc/hosts", "/etc/resolv.conf", "/dev/termination-log"} {
				source := filepath.Join(dir, filepath.Base(path))
				s.must(os.WriteFile(source, []byte("# "+path+"\n"), 0o600))
				s.must(os.Chmod(source, 0o666))
				config.Mounts = append(config.Mounts, container.Mount{HostPath: source, ContainerPath: path})
			}
			want := "# /etc/hosts\n# /etc/resolv.conf\ntmpfs 1048576\n"
			// The two streams of a log are in no order.
			got := s.output(web, config)
			rest := strings.Replace(got, "demo: touch: open /tmp/f: read-only file system\n", "", 1)
			s.equal(what, rest, want)
			s.equal(what+": the root is read-only", rest != got, security.ReadOnlyRoot)
			message, err := os.ReadFile(dir + "/termination-log")
			s.must(err)
			s.equal(what+": the termination message", string(message), "bye\n")
		}
	}
}

func testDevices(s *suite) {
	// No driver has this major number, so the error of an open says whether it was allowed.
	const unused, allowed, denied = 60, "no such device or address", "operation not permitted"
	web, dir := s.runPod("web"), s.mountMemory(s.TempDir())
	char, block, zero, link := dir+"/char", dir+"/block", dir+"/zero", dir+"/by-id"
	s.must(unix.Mknod(char, unix.S_IFCHR|0o600, int(unix.Mkdev(unused, 1))))
	s.must(unix.Mknod(block, unix.S_IFBLK|0o600, int(unix.Mkdev(unused, 2))))
	s.must(unix.Mknod(zero, unix.S_IFCHR|0o600, int(unix.Mkdev(1, 5))))
	s.must(os.Symlink("char", link))
	use := func(security container.Security, device container.Device, line string) string {
		config := s.confined(web, security, line)
		config.Devices = []container.Device{device}
		return s.output(web, config)
	}

	mounted := s.config(web, "cat", "/dev/stick")
	mounted.Mounts = []container.Mount{{HostPath: char, ContainerPath: "/dev/stick"}}
	s.wantText("as a plain mount", s.output(web, mounted), denied)
	for _, security := range s.andPrivileged(container.Security{ReadOnlyRoot: true}) {
		for _, device := range []container.Device{
			{HostPath: block, ContainerPath: "/dev/disk"}, {HostPath: link, ContainerPath: "/dev/serial/stick"}, {HostPath: link, ContainerPath: link},
		} {
			s.wantText(fmt.Sprintf("%+v, %+v", device, security), use(security, device, "touch "+device.ContainerPath), allowed)
		}
		s.equal("in place of another", use(security, container.Device{HostPath: zero, ContainerPath: "/dev/tty"}, "head /dev/tty 4"), "4\n")
	}
	readOnly := container.Device{HostPath: char, ContainerPath: "/dev/stick", ReadOnly: true}
	s.wantText("reading a read-only device", use(container.Security{}, readOnly, "cat /dev/stick"), allowed)
	s.wantText("writing a read-only device", use(container.Security{}, readOnly, "touch /dev/stick"), denied)
}

func testPropagation(s *suite) {
	web, dir := s.runPod("web"), s.mountMemory(s.TempDir())
	s.must(unix.Mount("", dir, "", unix.MS_SHARED, ""))
	config := s.confined(web, container.Security{Privileged: !s.CannotBePrivileged}, "sleep")
	config.Mounts = []container.Mount{
		{HostPath: dir, ContainerPath: "/none"},
		{HostPath: dir, ContainerPath: "/in", Propagation: corev1.MountPropagationHostToContainer},
		{HostPath: dir, ContainerPath: "/both", Propagation: corev1.MountPropagationBidirectional},
	}
	id := s.start(web, config)
	s.must(os.WriteFile(s.mountMemory(dir+"/late")+"/file", nil, 0o600))
	for path, want := range map[string]string{"/none": "", "/in": "file\n", "/both": "file\n"} {
		s.equal("a later mount under "+path, s.exec(id, "ls "+path+"/late"), want)
	}

	// Mounts pass both ways between the members of a peer group.
	peerGroup := func(table, path string) string {
		for line := range strings.Lines(table) {
			if fields := strings.Fields(line); fields[4] == path && strings.HasPrefix(fields[6], "shared:") {
				return fields[6]
			}
		}
		return ""
	}
	outside, err := os.ReadFile("/proc/self/mountinfo")
	s.must(err)
	inside, hosts := s.exec(id, "cat /proc/self/mountinfo"), peerGroup(string(outside), dir)
	if peerGroup(inside, "/both") != hosts || peerGroup(inside, "/in") == hosts {
		s.Errorf("only /both should be in the host's group %q:\n%s", hosts, inside)
	}
}
