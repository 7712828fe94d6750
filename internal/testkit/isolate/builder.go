package isolate

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// The guest's one interface leads nowhere. Its addresses are reserved for documentation.
const (
	address = "198.51.100.2"
	gateway = "198.51.100.1"
)

const resolverFile = "/etc/resolv.conf"

// becomeGuest returns only if it fails.
func becomeGuest() error {
	if os.Getppid() != 1 {
		return errors.New(stageVariable + " is set by mistake; unset it")
	}
	// A cgroup namespace belongs to a thread, until exec makes that the only one.
	runtime.LockOSThread()
	groups, err := findCgroups(filepath.Base(os.TempDir()))
	if err != nil {
		return err
	}
	resolver, _ := filepath.EvalSymlinks(resolverFile)
	for _, step := range []func() error{
		groups.enter,
		// From here on, no change of mounts reaches the machine.
		func() error { return setPropagation(unix.MS_SLAVE) },
		mountKernelViews,
		groups.mount,
		mountStateDirectories,
		func() error { return replaceResolver(resolver) },
		// As systemd leaves it, and as the propagation of volumes needs it.
		func() error { return setPropagation(unix.MS_SHARED) },
		raiseNetwork,
		func() error { return os.Setenv(stageVariable, string(guest)) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return os.NewSyscallError("exec", unix.Exec(self, os.Args, os.Environ()))
}

func setPropagation(kind uintptr) error {
	return os.NewSyscallError("mount", unix.Mount("", "/", "", unix.MS_REC|kind, ""))
}

func mount(kind, target, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(kind, target, kind, 0, options); err != nil {
		return fmt.Errorf("cannot mount %s on %s: %w", kind, target, err)
	}
	return nil
}

// mountKernelViews makes /proc and /sys tell of the new namespaces.
func mountKernelViews() error {
	if err := unix.Unmount("/sys", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("cannot unmount /sys: %w", err)
	}
	return errors.Join(mount("proc", "/proc", ""), mount("sysfs", "/sys", ""))
}

// mountStateDirectories covers the paths that runtimes and CNI use whatever
// they are told. /var/lib stays readable, as a home directory may lie in it.
func mountStateDirectories() error {
	const upper, work = "/run/isolate/upper", "/run/isolate/work"
	if err := mount("tmpfs", "/run", "mode=755"); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755)); err != nil {
		return err
	}
	return mount("overlay", "/var/lib", "lowerdir=/var/lib,upperdir="+upper+",workdir="+work)
}

// replaceResolver names a server that refuses at once, where the machine's would time out.
func replaceResolver(path string) error {
	const replacement = "/run/isolate/resolv.conf"
	content := []byte("nameserver " + address + "\n")
	switch {
	case path == "":
		return nil
	case strings.HasPrefix(path, "/run/"):
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644))
	}
	if err := os.WriteFile(replacement, content, 0o644); err != nil {
		return err
	}
	return os.NewSyscallError("mount", unix.Mount(replacement, path, "", unix.MS_BIND, ""))
}

func raiseNetwork() error {
	command := exec.Command("ip", "-batch", "-")
	command.Stdin = strings.NewReader(`link set lo up
link add eth0 type veth peer name nowhere
link set nowhere up
link set eth0 up
address add ` + address + `/24 dev eth0
route add default via ` + gateway + "\n")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot set up the network with ip, of iproute2: %w: %s", err, output)
	}
	return nil
}
