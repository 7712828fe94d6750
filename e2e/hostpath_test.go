//go:build e2e

package e2e

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

func hostPath(name, path, kind string) string {
	return fmt.Sprintf("{name: %s, hostPath: {path: %s, type: %q}}", name, path, kind)
}

func volumes(each ...string) string {
	return "volumes: [" + strings.Join(each, ",\n ") + "]"
}

// mounting returns a pod that mounts one host path at /v.
func (n *node) mounting(name, path, kind string) string {
	return n.pod(name, spec(volumes(hostPath("v", path, kind)), containers(demo("c", "sleep", mounts("v")))))
}

func TestHostPathTypes(t *testing.T) {
	n := startNode(t)
	host := n.newHostDir()
	host.write("dir/inside", "in a directory")
	host.write("file", "in a file")
	socket, err := net.Listen("unix", host.join("socket"))
	n.Must(err)
	defer socket.Close()
	n.Apply(n.pod("web", spec(volumes(
		hostPath("dir", host.join("dir"), "Directory"), hostPath("new-dir", host.join("new/dir"), "DirectoryOrCreate"),
		hostPath("file", host.join("file"), "File"), hostPath("new-file", host.join("new-file"), "FileOrCreate"),
		hostPath("old-file", host.join("file"), "FileOrCreate"), hostPath("any", host.join("file"), ""),
		hostPath("socket", host.join("socket"), "Socket"),
	), containers(demo("c", "sleep", mounts("dir", "new-dir", "file", "new-file", "old-file", "any", "socket"))))))

	n.prints("web/c", "cat /dir/inside", "in a directory")
	for _, path := range []string{"/file", "/old-file", "/any"} {
		n.prints("web/c", "cat "+path, "in a file")
	}
	n.run("web/c", "write", "/new-dir/note", "one", "--", "append", "/new-file", "two")
	expect(n, "written", host.read("new/dir/note")+host.read("new-file"), "one\ntwo\n")
	for name, want := range map[string]fs.FileMode{"new/dir": fs.ModeDir | 0o755, "new-file": 0o644} {
		info, err := os.Stat(host.join(name))
		n.Must(err)
		expect(n, "mode of "+name, info.Mode(), want)
	}
	n.contains(n.run("web/c", "stat", "/socket"), "type=socket")

	wrong := map[string]string{
		"Directory": "file", "DirectoryOrCreate": "file", "File": "dir", "FileOrCreate": "dir",
		"Socket": "file", "CharDevice": "file", "BlockDevice": "file",
	}
	for kind, name := range wrong {
		n.Post(n.mounting(strings.ToLower(kind), host.join(name), kind))
	}
	for kind, name := range wrong {
		n.awaitRefusal(strings.ToLower(kind), "FailedMount", host.join(name))
	}
}

func TestMissingDirectoryIsWaitedFor(t *testing.T) {
	n := startNode(t)
	host := n.newHostDir()
	n.Post(n.mounting("web", host.join("disk"), "Directory"))
	n.awaitRefusal("web", "FailedMount", host.join("disk"))
	n.expectAbsent(host.join("disk"))

	host.write("staged/data", "late")
	n.Must(os.Rename(host.join("staged"), host.join("disk")))
	n.AwaitReady("web")
	n.prints("web/c", "cat /v/data", "late")
}

// attachLoop makes a block device of a file, until the test ends, and returns its number.
func (n *node) attachLoop(path string) uint64 {
	n.Helper()
	open := func(path string) int {
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		n.Must(err)
		n.Cleanup(func() { _ = file.Close() })
		return int(file.Fd())
	}
	index, err := unix.IoctlRetInt(open("/dev/loop-control"), unix.LOOP_CTL_GET_FREE)
	n.Must(err)
	device := open(fmt.Sprint("/dev/loop", index))
	n.Must(unix.IoctlLoopConfigure(device, &unix.LoopConfig{Fd: uint32(open(path)), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}))
	var info unix.Stat_t
	n.Must(unix.Fstat(device, &info))
	return info.Rdev
}

func TestDevicesNeedTheirTypeAndNoPrivilege(t *testing.T) {
	n := startNode(t)
	host := n.newHostDir()
	n.Post(n.mounting("mistyped", os.DevNull, "BlockDevice") + n.mounting("unplugged", host.join("absent"), "CharDevice"))
	n.awaitRefusal("mistyped", "FailedMount", os.DevNull)
	n.awaitRefusal("unplugged", "FailedMount", host.join("absent"))

	host.write("image", strings.Repeat(".", 4096))
	n.Must(unix.Mknod(host.join("block"), unix.S_IFBLK|0o600, int(n.attachLoop(host.join("image")))))
	// Containers may not open this one by default, and opening it does nothing.
	var control unix.Stat_t
	n.Must(unix.Stat("/dev/loop-control", &control))
	n.Must(unix.Mknod(host.join("char"), unix.S_IFCHR|0o600, int(control.Rdev)))
	n.Apply(n.pod("web", spec(volumes(
		hostPath("block", host.join("block"), "BlockDevice"), hostPath("char", host.join("char"), "CharDevice"), hostPath("dir", host.path, "Directory"),
	), containers(
		demo("typed", "sleep", mounts("block", "char")),
		demo("reader", "sleep", "volumeMounts: [{name: block, mountPath: /dev/stick, readOnly: true}]"),
		demo("untyped", "sleep", mounts("dir"))))))

	n.prints("web/typed", "head /block 5", "5")
	n.prints("web/typed", "head /char 0", "0")
	n.run("web/typed", "write", "/block", "fresh")
	n.contains(n.run("web/reader", "cat", "/dev/stick"), "fresh\n")
	// "operation not permitted", or "permission denied" on a nodev file system.
	const denied = "permi"
	n.fails("web/reader", "write /dev/stick spoilt", denied)
	n.fails("web/untyped", "head /dir/block 5", denied)
	n.fails("web/untyped", "head /dir/char 0", denied)
}

func TestMountPropagation(t *testing.T) {
	n := startNode(t, "-allow_privileged")
	host := n.newHostDir()
	propagating := func(mode string, members ...string) string {
		return demo(strings.ToLower(mode), "sleep", append(members, "volumeMounts: [{name: host, mountPath: /host, mountPropagation: "+mode+"}]")...)
	}
	n.refuses(n.pod("web", spec(host.volumes(), containers(propagating("Bidirectional")))), "mountPropagation", "privileged")

	n.Must(unix.Mount("tmpfs", host.path, "tmpfs", 0, "size=1m"))
	n.Must(unix.Mount("", host.path, "", unix.MS_SHARED, ""))
	n.Must(os.Mkdir(host.join("disk"), 0o755))
	id, runs := n.runPrivileged("web", host.volumes(), containers(
		propagating("None"), propagating("HostToContainer"), propagating("Bidirectional", "securityContext: {privileged: true}")))
	n.Must(unix.Mount("tmpfs", host.join("disk"), "tmpfs", 0, "size=1m"))
	host.write("disk/data", "late")

	// A container's own mounts reach the host only if the two are peers.
	tags := func(table, point string) []string {
		found, err := mountinfo.GetMountsFromReader(strings.NewReader(table), mountinfo.SingleEntryFilter(point))
		if err != nil || len(found) != 1 {
			t.Fatalf("mounts at %s: %v, %v", point, found, err)
		}
		return strings.Fields(found[0].Optional)
	}
	isPeer := func(target string) bool {
		return slices.Contains(tags(n.run(target, "cat", "/proc/self/mountinfo"), "/host"), tags(n.hostFile("/proc/self/mountinfo"), host.path)[0])
	}
	n.fails("web/none", "cat /host/disk/data", "no such file")
	n.prints("web/hosttocontainer", "cat /host/disk/data", "late")
	expect(n, "HostToContainer is the host's peer", isPeer("web/hosttocontainer"), false)
	n.contains(fmt.Sprint(n.engine.settings(id).mountOptions["/host"]), "rshared")
	if runs {
		n.prints("web/bidirectional", "cat /host/disk/data", "late")
		expect(n, "Bidirectional is the host's peer", isPeer("web/bidirectional"), true)
	}

	n.deletePod("web")
	expect(n, "the host's mount after the pod", host.read("disk/data"), "late")
}
