package source

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"podagent/internal/testkit"
)

func TestRereadGivesWhatAScanWould(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	path := func() string { return filepath.Join(dir, fmt.Sprintf("%d.yaml", random.IntN(6))) }
	d, rereads := newTestDirectory(dir, never), 0
	expectScan(t, d, "")
	for step := range 600 {
		for range 1 + random.IntN(2) {
			content, temporary := pod(fmt.Sprint("p", step)), filepath.Join(dir, "temporary")
			// A step that does not fit what is there fails, and changes nothing.
			switch random.IntN(14) {
			case 0:
				_ = os.Remove(path())
			case 1:
				_ = os.Rename(path(), path())
			case 2:
				point(t, path(), path())
			case 3:
				if os.Link(path(), temporary) == nil {
					_ = os.Rename(temporary, path())
					_ = os.Remove(temporary)
				}
			case 4, 5, 6:
				must(t, os.WriteFile(temporary, []byte(content), 0o644))
				must(t, os.Rename(temporary, path()))
			case 7, 8, 9:
				_ = os.WriteFile(path(), []byte(content), 0o644)
			default:
				save(t, path(), content)
			}
		}
		got, enough := d.reread()
		if !enough {
			d.scan()
			continue
		}
		rereads++
		fresh := newTestDirectory(dir, never)
		// Closing an inotify instance is slow.
		fresh.watcher.open = func() (int, error) { return 0, os.ErrPermission }
		fresh.watcher.warn.Do(func() {})
		if want, _ := fresh.scan(); describe(got) != describe(want) {
			t.Fatalf("step %d: reread %q, scanned %q", step, describe(got), describe(want))
		}
	}
	if rereads < 100 {
		t.Errorf("only %d changes were read without a scan", rereads)
	}
}

func TestEditCostsTheSameAmongManyFiles(t *testing.T) {
	allocations := func(files int) float64 {
		dir := t.TempDir()
		for i := range files {
			save(t, filepath.Join(dir, fmt.Sprint(i)), "[]")
		}
		d, edits := newTestDirectory(dir, never), 0
		defer d.watcher.close()
		d.scan()
		return testing.AllocsPerRun(5, func() {
			edits++
			save(t, filepath.Join(dir, "0"), pod(fmt.Sprint("p", edits)))
			if _, enough := d.reread(); !enough {
				t.Fatal("the edit needs a scan")
			}
		})
	}
	if few, many := allocations(2), allocations(200); many > few+100 {
		t.Errorf("an edit allocates %v times among 2 files, and %v among 200", few, many)
	}
}

// inotify does not tell of a write through a hard link in another directory.
func TestEditsDoNotPutOffTheRescan(t *testing.T) {
	dir, elsewhere := t.TempDir(), filepath.Join(t.TempDir(), "link")
	save(t, filepath.Join(dir, "busy"), pod("busy"))
	save(t, elsewhere, pod("old"))
	must(t, os.Link(elsewhere, filepath.Join(dir, "quiet")))
	r := record(t, newTestDirectory(dir, 50*often))
	r.await("busy=busy quiet=old")
	must(t, os.WriteFile(elsewhere, []byte(pod("new")), 0o644))
	testkit.Eventually(t, "the rescan", func() bool {
		save(t, filepath.Join(dir, "busy"), pod("busy"))
		seen := r.history()
		return seen[len(seen)-1] == "busy=busy quiet=new"
	})
}
