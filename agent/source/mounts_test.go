package source

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"podagent/internal/host/statefile"
)

// machine has a drive at /mnt with one manifest in /mnt/pods.
type machine struct {
	t           *testing.T
	root, state string
	table       []mount
	tableErr    error
}

func newMachine(t *testing.T) *machine {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	m := &machine{t: t, root: root, state: root + "/state/" + mountFileName}
	m.mount()
	return m
}

func (m *machine) mount() {
	m.table = []mount{{"/", "ext4"}, {m.root + "/mnt", "autofs"}, {m.root + "/mnt", "vfat"}, {m.root + "/mnt/po", "tmpfs"}}
	save(m.t, m.root+"/mnt/pods/a.yaml", pod("a"))
}

func (m *machine) unmount() {
	m.table = m.table[:2]
	must(m.t, os.Remove(m.root+"/mnt/pods/a.yaml"))
}

func (m *machine) start(path string) *directory {
	d := NewDirectory(DirectoryConfig{Path: m.root + path, RescanEvery: never, StateDir: m.root + "/state"}).(*directory)
	d.mounts.table = func() ([]mount, error) { return m.table, m.tableErr }
	return d
}

func TestUnmountIsAnErrorAlsoAfterARestart(t *testing.T) {
	m := newMachine(t)
	d := m.start("/mnt/pods")
	expectScan(t, d, "a.yaml=a")
	m.unmount()
	expectError(t, expectScan(t, d, "ERR").Err, m.root+"/mnt (vfat) is no longer mounted")

	d = m.start("/mnt/pods")
	expectError(t, expectScan(t, d, "ERR").Err, "delete "+m.state)
	save(t, m.root+"/mnt/pods/beneath.yaml", pod("stale"))
	expectScan(t, d, "ERR")
	must(t, os.Remove(m.root+"/mnt/pods/beneath.yaml"))

	m.mount()
	expectScan(t, d, "a.yaml=a")
	must(t, os.Remove(m.root+"/mnt/pods/a.yaml"))
	expectScan(t, d, "")
}

func TestUnmountOfAPointThatIsNotUTF8(t *testing.T) {
	m := newMachine(t)
	const point = "/caf\xe9"
	m.table = []mount{{m.root + point, "vfat"}}
	save(t, m.root+point+"/a.yaml", pod("a"))
	expectScan(t, m.start(point), "a.yaml=a")
	expectScan(t, m.start(point), "a.yaml=a")
	m.table = nil
	must(t, os.Remove(m.root+point+"/a.yaml"))
	expectError(t, expectScan(t, m.start(point), "ERR").Err, "(vfat) is no longer mounted")
}

func TestDeletingTheRecordAcceptsAnUnmount(t *testing.T) {
	m := newMachine(t)
	expectScan(t, m.start("/mnt/pods"), "a.yaml=a")
	m.unmount()
	r := record(t, m.start("/mnt/pods"))
	r.await("ERR")
	must(t, os.Remove(m.state))
	r.await("")
	expectScan(t, m.start("/mnt/pods"), "")
}

func TestRecordDeletedWhileMountedComesBack(t *testing.T) {
	m := newMachine(t)
	d := m.start("/mnt/pods")
	expectScan(t, d, "a.yaml=a")
	must(t, os.Remove(m.state))
	expectScan(t, d, "a.yaml=a")
	m.unmount()
	expectScan(t, d, "ERR")
}

func TestPathThatLeavesTheMountNoLongerNeedsIt(t *testing.T) {
	m := newMachine(t)
	point(t, m.root+"/current", "mnt/pods")
	d := m.start("/current")
	expectScan(t, d, "a.yaml=a")
	m.unmount()
	expectScan(t, d, "ERR")
	save(t, m.root+"/mnt2/b.yaml", pod("b"))
	point(t, m.root+"/current", "mnt2")
	expectScan(t, d, "b.yaml=b")
}

func TestDoubtAboutTheMountNeverReadsAsEmpty(t *testing.T) {
	t.Run("damaged record", func(t *testing.T) {
		m := newMachine(t)
		m.unmount()
		save(t, m.state, "{")
		d := m.start("/mnt/pods")
		expectError(t, expectScan(t, d, "ERR").Err, "damaged")
		save(t, m.root+"/mnt/pods/none.yaml", "[]")
		expectScan(t, d, "none.yaml=")
	})
	t.Run("newer record", func(t *testing.T) {
		m := newMachine(t)
		save(t, m.state, `{"version": 99}`)
		if err := expectScan(t, m.start("/mnt/pods"), "ERR").Err; !errors.Is(err, statefile.ErrNewer) {
			t.Errorf("error = %v", err)
		}
	})
	t.Run("unwritable record", func(t *testing.T) {
		m := newMachine(t)
		save(t, m.state+".new/obstacle", "")
		d := m.start("/mnt/pods")
		expectScan(t, d, "a.yaml=a")
		m.unmount()
		expectError(t, expectScan(t, d, "ERR").Err, "restart the agent")
	})
	t.Run("unreadable table", func(t *testing.T) {
		m := newMachine(t)
		d := m.start("/mnt/pods")
		expectScan(t, d, "a.yaml=a")
		m.tableErr = os.ErrPermission
		expectScan(t, d, "a.yaml=a")
		m.unmount()
		expectScan(t, d, "ERR")
	})
}
