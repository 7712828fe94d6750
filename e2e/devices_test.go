//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

// plugIn links path to a new pty, which goes when its other end is closed.
func (n *node) plugIn(path string) *os.File {
	n.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	n.Must(err)
	n.Cleanup(func() { _ = master.Close() })
	n.Must(unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	index, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	n.Must(err)
	_ = os.Remove(path)
	n.Must(os.Symlink(fmt.Sprint("/dev/pts/", index), path))
	return master
}

func TestADeviceThatIsPluggedInAgainGetsANewContainer(t *testing.T) {
	n := startNode(t)
	link := n.newHostDir().join("stick")
	stick := n.plugIn(link)
	n.Apply(n.mounting("radio", link, "CharDevice"))
	n.run("radio/c", "append", "/v", "ping")
	n.Stop()
	// The next one is then likely to have the same number and inode.
	n.Must(stick.Close())
	n.plugIn(link)
	n.Start()
	n.Await("radio", "is replaced", func(s corev1.PodStatus) bool { return named(s, "c").RestartCount == 1 && named(s, "c").Ready })
	n.contains(named(n.Status("radio"), "c").LastTerminationState.Terminated.Message, "plugged in again")
	n.run("radio/c", "append", "/v", "ping")
}
