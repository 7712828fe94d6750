package source

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"podagent/internal/testkit"
)

func TestReadGivesWhatAFreshScanWould(t *testing.T) {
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
		got, enough := d.readEdits()
		if enough {
			rereads++
		} else {
			got, _ = d.scan()
		}
		fresh := newTestDirectory(dir, never)
		// Closing an inotify instance is slow.
		fresh.watcher.open = func() (int, error) { return 0, os.ErrPermission }
		fresh.watcher.warn.Do(func() {})
		if want, _ := fresh.scan(); describe(got) != describe(want) {
			t.Fatalf("step %d: read %q, scanned %q", step, describe(got), describe(want))
		}
	}
	if rereads < 100 {
		t.Errorf("only %d changes were read without a scan", rereads)
	}
}

func TestEditAndAdditionCostTheSameAmongManyFiles(t *testing.T) {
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
			save(t, filepath.Join(dir, fmt.Sprint("new", edits)), "[]")
			if snapshot, enough := d.readEdits(); !enough || len(snapshot.Units) != files+edits {
				t.Fatalf("read %d of %d files without a scan", len(snapshot.Units), files+edits)
			}
		})
	}
	if few, many := allocations(2), allocations(200); many > few+100 {
		t.Errorf("an edit and an addition allocate %v times among 2 files, and %v among 200", few, many)
	}
}

func TestAdditionKeepsTheWarningsOfWhatIsNotReadTrue(t *testing.T) {
	dir := t.TempDir()
	d := newTestDirectory(dir, never)
	expectScan(t, d, "")
	for _, step := range []struct {
		change func()
		want   string
		unread int
	}{
		{func() { save(t, dir+"/a.ymal", pod("a")) }, "", 1},
		{func() { must(t, os.Rename(dir+"/a.ymal", dir+"/a")) }, "a=a", 0},
		{func() { save(t, dir+"/folder/b", pod("b")) }, "a=a", 1},
		{func() { must(t, os.Rename(dir+"/folder/b", dir+"/b")) }, "a=a b=b", 0},
	} {
		step.change()
		if got, _ := d.read(); describe(got) != step.want || len(got.Unread) != step.unread {
			t.Errorf("read %q with %d warnings, want %q with %d", describe(got), len(got.Unread), step.want, step.unread)
		}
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

// watchOpens returns a function that tells which files of dir were opened since its last call.
func watchOpens(t *testing.T, dir string) func() []string {
	w := newWatcher(openInotify)
	t.Cleanup(w.close)
	w.beginScan()
	w.watchName(dir, allManifests, unix.IN_OPEN)
	return func() (names []string) {
		w.drain()
		for key := range w.changes {
			if key.name != anyName {
				names = append(names, key.name)
			}
		}
		clear(w.changes)
		return slices.Sorted(slices.Values(names))
	}
}

func TestAChangeOpensNoOtherFile(t *testing.T) {
	dir := t.TempDir()
	save(t, dir+"/a", pod("a"))
	save(t, dir+"/Z", pod("z"))
	save(t, dir+"/folder/notes.md", "")
	d, opened := newTestDirectory(dir, never), watchOpens(t, dir)
	t.Cleanup(d.watcher.close)
	var writer *os.File
	for _, step := range []struct {
		name        string
		change      func()
		want, opens string
	}{
		{"the start", func() {}, "Z=z a=a", "Z a"},
		{"an addition", func() { save(t, dir+"/b", pod("b")) }, "Z=z a=a b=b", "b"},
		{"an edit", func() { save(t, dir+"/b", pod("c")) }, "Z=z a=a b=c", "b"},
		{"a rename", func() { must(t, os.Rename(dir+"/b", dir+"/c")) }, "Z=z a=a c=c", "c"},
		{"a removal", func() { must(t, os.Remove(dir+"/c")) }, "Z=z a=a", ""},
		{"a slow copy", func() { writer = startWriting(t, dir+"/d", "") }, "Z=z a=a d=ERR", "d"},
		{"a retry", func() {}, "Z=z a=a d=ERR", "d"},
		{"its end", func() { finishWriting(t, writer, pod("d")) }, "Z=z a=a d=d", "d"},
		{"a move into a folder", func() { must(t, os.Rename(dir+"/d", dir+"/folder/d")) }, "Z=z a=a", ""},
		{"a new symlink", func() { point(t, dir+"/e", "folder/d") }, "Z=z a=a e=d", ""},
		{"a symlink to a manifest", func() { point(t, dir+"/f", "a") }, "Z=z a=a e=d f=a", "a"},
		{"its removal", func() { must(t, os.Remove(dir+"/f")) }, "Z=z a=a e=d", ""},
		{"the rescan", func() { d.rescanAt = time.Now() }, "Z=z a=a e=d", "Z a"},
	} {
		step.change()
		opened()
		snapshot, _ := d.read()
		files := slices.DeleteFunc(opened(), func(name string) bool { return name == "folder" })
		if got, opens := describe(snapshot), strings.Join(files, " "); got != step.want || opens != step.opens {
			t.Errorf("%s: read %q by opening %q, want %q by opening %q", step.name, got, opens, step.want, step.opens)
		}
	}
}

// The removed objects may be on their way into the file that is open.
func TestRemovalNoticesAWriterOfAnotherFile(t *testing.T) {
	dir := t.TempDir()
	save(t, dir+"/a", pod("a"))
	save(t, dir+"/b", pod("b"))
	d := newTestDirectory(dir, never)
	expectScan(t, d, "a=a b=b")
	startWriting(t, dir+"/b", pod("a"))
	must(t, os.Remove(dir+"/a"))
	if expectScan(t, d, "b=b"); !d.anyBusy() {
		t.Error("the writer went unnoticed")
	}
}

func TestWriteThroughANewHardLinkChangesBothFiles(t *testing.T) {
	dir := t.TempDir()
	save(t, dir+"/a", pod("old"))
	d := newTestDirectory(dir, never)
	expectScan(t, d, "a=old")
	must(t, os.Link(dir+"/a", dir+"/b"))
	must(t, os.WriteFile(dir+"/b", []byte(pod("new")), 0o644))
	expectScan(t, d, "a=new b=new")
}

// writeBehindInotify writes where inotify does not look, as another machine does to a network file system.
func writeBehindInotify(t *testing.T, path, content string) {
	link := t.TempDir() + "/link"
	must(t, os.Link(path, link))
	must(t, os.WriteFile(link, []byte(content), 0o644))
	must(t, os.Remove(link))
}

func TestRemovalNoticesAWriteThatInotifyMissed(t *testing.T) {
	dir := t.TempDir()
	save(t, dir+"/a", pod("a"))
	save(t, dir+"/b", pod("b"))
	d := newTestDirectory(dir, never)
	expectScan(t, d, "a=a b=b")
	writeBehindInotify(t, dir+"/b", pod("a")+pod("b"))
	must(t, os.Remove(dir+"/a"))
	expectScan(t, d, "b=a,b")
}

func TestWriteThatACoarseClockHidesIsRead(t *testing.T) {
	dir := t.TempDir()
	save(t, dir+"/store/target", pod("a"))
	point(t, dir+"/a", "store/target")
	d := newTestDirectory(dir, never)
	expectScan(t, d, "a=a")
	must(t, os.WriteFile(dir+"/a", []byte(pod("b")), 0o644))
	d.files[dir+"/a"].stamp = stampOf(unix.Stat, dir+"/a")
	expectScan(t, d, "a=b")

	writeBehindInotify(t, dir+"/store/target", pod("c"))
	// Linking may have raised an event, which a remote write does not.
	d.watcher.takeChanges(map[string]bool{})
	d.files[dir+"/a"].stamp = stampOf(unix.Stat, dir+"/a")
	d.rescanAt = time.Now()
	if snapshot, _ := d.read(); describe(snapshot) != "a=c" {
		t.Errorf("the rescan read %q", describe(snapshot))
	}
}

// BenchmarkChange times what the source does about one small file among others.
func BenchmarkChange(b *testing.B) {
	for _, others := range []struct{ files, bytes int }{{500, 1}, {5000, 1}, {100, 1e6}} {
		dir := b.TempDir()
		write := func(name, data string) {
			text := fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q}, "data": {"key": %q}}`, name, data)
			if err := os.WriteFile(filepath.Join(dir, name+".json"), []byte(text), 0o644); err != nil {
				b.Fatal(err)
			}
		}
		for i := range others.files {
			write(fmt.Sprint("other", i), strings.Repeat("x", others.bytes))
		}
		d := newTestDirectory(dir, never)
		d.read()
		b.Run(fmt.Sprintf("%d files of %d bytes", others.files, others.bytes), func(b *testing.B) {
			changes := []func(){func() { write("one", "a") }, func() { write("one", "b") }, func() { _ = os.Remove(dir + "/one.json") }}
			var took [3]time.Duration
			for b.Loop() {
				for i, change := range changes {
					change()
					start := time.Now()
					d.read()
					took[i] += time.Since(start)
				}
			}
			for i, unit := range []string{"add-ms", "edit-ms", "remove-ms"} {
				b.ReportMetric(took[i].Seconds()*1000/float64(b.N), unit)
			}
		})
		d.watcher.close()
	}
}
