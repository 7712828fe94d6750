// Package vm runs Debian machines under QEMU, with systemd as PID 1, cgroup v2 and AppArmor.
// A machine reaches nothing, and is reached only from the host's loopback.
package vm

import (
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"podagent/internal/testkit"
)

// Patience is for anything that an emulated machine does on a busy host.
const Patience = 10 * time.Minute

// platforms has what differs in QEMU. The CPUs are the oldest in common use, which are the quickest to emulate.
var platforms = map[string]struct{ emulator, board, cpu, console string }{
	"amd64": {"qemu-system-x86_64", "pc", "Nehalem", "ttyS0"},
	"arm64": {"qemu-system-aarch64", "virt", "cortex-a53", "ttyAMA0"},
}

// Arch is the architecture of the machines, as Go names it.
func Arch() string { return cmp.Or(os.Getenv("PODAGENT_TEST_ARCH"), runtime.GOARCH) }

// Machine is one virtual machine. It fails its test on any error.
type Machine struct {
	testing.TB
	image, dir string
	key        ssh.Signer
	// forwards has the host's port for each of the machine's.
	forwards map[int]int

	qemu *exec.Cmd
	// off is closed when QEMU has ended.
	off    chan struct{}
	client *ssh.Client
}

// New boots a machine with a fresh disk, and cuts its power at the end of the test.
// The host reaches those of its TCP ports that are given.
func New(t testing.TB, ports ...int) *Machine {
	t.Helper()
	m := &Machine{TB: t, dir: t.TempDir(), forwards: map[int]int{}}
	for _, port := range append(ports, sshPort) {
		m.forwards[port] = testkit.FreePort(t)
	}
	_, key, err := ed25519.GenerateKey(nil)
	m.Must(err)
	m.key, err = ssh.NewSignerFromKey(key)
	m.Must(err)
	m.image = m.onHost("bash", filepath.Join(testkit.RepoRoot(t), "scripts", "machine-image.sh"), Arch())
	m.onHost("qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b", filepath.Join(m.image, "disk"), filepath.Join(m.dir, "disk"))
	t.Cleanup(func() {
		if console, _ := os.ReadFile(filepath.Join(m.dir, "console")); t.Failed() {
			t.Logf("the machine's console:\n%s", testkit.LastLines(string(console), 30))
		}
		m.CutPower()
	})
	m.PowerOn()
	return m
}

// Must fails the test if there is an error.
func (m *Machine) Must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *Machine) onHost(program string, args ...string) string {
	m.Helper()
	var complaints strings.Builder
	command := exec.Command(program, args...)
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		m.Fatalf("%s: %v\n%s", command, err, &complaints)
	}
	return strings.TrimSpace(string(output))
}

// Address returns where the host reaches a port of the machine's network interface.
func (m *Machine) Address(port int) string { return fmt.Sprint("127.0.0.1:", m.forwards[port]) }

// PowerOn returns when the machine has booted.
func (m *Machine) PowerOn() {
	m.Helper()
	platform, network := platforms[Arch()], "user,model=virtio-net-pci,restrict=on"
	for port := range m.forwards {
		network += fmt.Sprintf(",hostfwd=tcp:%s-:%d", m.Address(port), port)
	}
	login := base64.StdEncoding.EncodeToString(ssh.MarshalAuthorizedKey(m.key.PublicKey()))
	// With -no-reboot, the end of QEMU tells that a shutdown is over.
	m.qemu = exec.Command(platform.emulator, "-machine", platform.board, "-cpu", platform.cpu, "-accel", "tcg,tb-size=1024", "-m", "2048",
		"-nodefaults", "-display", "none", "-no-reboot", "-serial", "file:console", "-nic", network,
		"-device", "virtio-rng-pci", "-drive", "file=disk,if=virtio",
		"-kernel", filepath.Join(m.image, "kernel"), "-initrd", filepath.Join(m.image, "initrd"),
		"-append", "root=/dev/vda net.ifnames=0 mitigations=off quiet console="+platform.console+
			" systemd.default_timeout_start_sec=600 systemd.set_credential_binary=ssh.authorized_keys.root:"+login)
	var complaints strings.Builder
	m.qemu.Dir, m.qemu.Stderr, m.qemu.SysProcAttr = m.dir, &complaints, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	qemu, off, started := m.qemu, make(chan struct{}), make(chan error)
	go func() {
		// Pdeathsig comes when the thread ends that started the child.
		runtime.LockOSThread()
		started <- qemu.Start()
		_ = qemu.Wait()
		close(off)
	}()
	m.Must(<-started)
	m.off = off
	testkit.Within(m, Patience, "the machine boots", func() bool {
		select {
		case <-off:
			m.Fatalf("QEMU has ended: %s", &complaints)
		default:
		}
		return m.connect() == nil
	})
	// A unit that has failed is for the test to find.
	_, _ = m.Try("systemctl is-system-running --wait")
}

// CutPower ends the machine at once. What it has not written to its disk is lost.
func (m *Machine) CutPower() {
	if m.off != nil {
		_ = m.qemu.Process.Kill()
		<-m.off
	}
	m.disconnect()
}

// Reboot runs systemctl reboot, and returns when the machine has booted again.
func (m *Machine) Reboot() {
	m.Helper()
	// The shutdown may end the session before it has answered.
	_, _ = m.Try("systemctl reboot")
	m.disconnect()
	select {
	case <-m.off:
	case <-time.After(Patience):
		m.Fatal("the machine has not shut down")
	}
	m.PowerOn()
}
