package source

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"podagent/manifests"
)

// eachWayOfNoticing runs test once on inotify alone and once on rescans alone.
func eachWayOfNoticing(t *testing.T, test func(t *testing.T, root string, watch func(path string) *recorder)) {
	t.Run("inotify", func(t *testing.T) {
		test(t, t.TempDir(), func(path string) *recorder { return record(t, newTestDirectory(path, never)) })
	})
	t.Run("rescan", func(t *testing.T) {
		test(t, t.TempDir(), func(path string) *recorder {
			d := newTestDirectory(path, often)
			d.watcher = newWatcher(func() (int, error) { return -1, unix.EMFILE })
			return record(t, d)
		})
	})
}

func TestFilesComeChangeAndGo(t *testing.T) {
	eachWayOfNoticing(t, func(t *testing.T, dir string, watch func(string) *recorder) {
		r := watch(dir)
		r.await("")
		must(t, os.WriteFile(dir+"/a.yaml", []byte(pod("a")+pod("b")), 0o644))
		r.await("a.yaml=a,b")
		must(t, os.WriteFile(dir+"/a.yaml", []byte(pod("a")), 0o644))
		r.await("a.yaml=a")
		save(t, dir+"/a.yaml", "{")
		r.await("a.yaml=INVALID")
		save(t, dir+"/a.yaml", pod("c"))
		must(t, os.Rename(dir+"/a.yaml", dir+"/b.yaml"))
		r.await("b.yaml=c")
		must(t, os.Remove(dir+"/b.yaml"))
		r.await("")
	})
}

func TestMissingSingleFileIsAnErrorOfTheSource(t *testing.T) {
	eachWayOfNoticing(t, func(t *testing.T, dir string, watch func(string) *recorder) {
		path := dir + "/any.name"
		r := watch(path)
		expectError(t, r.await("ERR").Err, "cannot read "+path+": no such file")
		save(t, path, pod("a"))
		r.await("any.name=a")
		must(t, os.WriteFile(path, []byte(pod("b")), 0o644))
		r.await("any.name=b")
		must(t, os.Remove(path))
		r.await("ERR")
		if slices.Contains(r.history(), "") {
			t.Error("the file was reported as deleted")
		}
	})
}

func TestDirectoryAppearsMovesAndGoes(t *testing.T) {
	eachWayOfNoticing(t, func(t *testing.T, root string, watch func(string) *recorder) {
		r := watch(root + "/etc/pods")
		r.await("ERR")
		save(t, root+"/etc/pods/a.yaml", pod("a"))
		r.await("a.yaml=a")
		must(t, os.Rename(root+"/etc", root+"/old"))
		r.await("ERR")
		must(t, os.Rename(root+"/old", root+"/etc"))
		r.await("a.yaml=a")
		save(t, root+"/next/b.yaml", pod("b"))
		must(t, unix.Renameat2(unix.AT_FDCWD, root+"/next", unix.AT_FDCWD, root+"/etc/pods", unix.RENAME_EXCHANGE))
		r.await("b.yaml=b")
		save(t, root+"/etc/pods/c.yaml", pod("c"))
		r.await("b.yaml=b c.yaml=c")
		must(t, os.RemoveAll(root+"/etc/pods"))
		r.await("ERR")
	})
}

func TestSymlinkedFileFollowsItsTarget(t *testing.T) {
	eachWayOfNoticing(t, func(t *testing.T, root string, watch func(string) *recorder) {
		save(t, root+"/store/a.txt", pod("a"))
		point(t, root+"/links/a", root+"/store/a.txt")
		point(t, root+"/pods/a.yaml", "../links/a")
		r := watch(root + "/pods")
		if origin := r.await("a.yaml=a").Units[0].Origin; origin != root+"/pods/a.yaml" {
			t.Errorf("origin = %q", origin)
		}
		must(t, os.WriteFile(root+"/store/a.txt", []byte(pod("b")), 0o644))
		r.await("a.yaml=b")
		must(t, os.RemoveAll(root+"/store"))
		r.await("a.yaml=ERR")
		save(t, root+"/store/a.txt", pod("c"))
		r.await("a.yaml=c")
		point(t, root+"/links/a", "a")
		r.await("a.yaml=ERR")
	})
}

// layouts lead from config to the files of a release by way of link.
var layouts = map[string]struct{ config, link string }{
	"..data":   {"/volume", "/volume/..data"},
	"the path": {"/current", "/current"},
	"ancestor": {"/current/.pods", "/current"},
}

func makeReleases(t *testing.T) (root string) {
	root = t.TempDir()
	for _, file := range []string{"/a.yaml", "/b.yaml"} {
		for _, release := range []string{"one", "two"} {
			save(t, root+"/"+release+file, pod(release))
			save(t, root+"/"+release+"/.pods"+file, pod(release))
		}
		point(t, root+"/volume"+file, "..data"+file)
	}
	return root
}

func TestSwappedSymlinks(t *testing.T) {
	for name, layout := range layouts {
		t.Run(name, func(t *testing.T) {
			root := makeReleases(t)
			point(t, root+layout.link, root+"/one")
			r := record(t, newTestDirectory(root+layout.config, never))
			r.await("a.yaml=one b.yaml=one")
			point(t, root+layout.link, root+"/two")
			r.await("a.yaml=two b.yaml=two")
			must(t, os.WriteFile(root+"/two/b.yaml", []byte(pod("edit")), 0o644))
			must(t, os.WriteFile(root+"/two/.pods/b.yaml", []byte(pod("edit")), 0o644))
			r.await("a.yaml=two b.yaml=edit")
		})
	}
}

// duringFirstRead runs change in the middle of d's next scan.
func duringFirstRead(d *directory, change func()) {
	d.lease = func(file *os.File) (func(), error) {
		d.lease = takeReadLease
		change()
		return takeReadLease(file)
	}
}

func TestScanAcrossASwapIsNotReported(t *testing.T) {
	for name, layout := range layouts {
		t.Run(name, func(t *testing.T) {
			root := makeReleases(t)
			point(t, root+layout.link, root+"/one")
			must(t, os.Symlink(root+"/two", root+"/.next"))
			d := newTestDirectory(root+layout.config, never)
			duringFirstRead(d, func() {
				if err := os.Rename(root+"/.next", root+layout.link); err != nil {
					t.Error(err)
				}
			})
			r := record(t, d)
			r.await("a.yaml=two b.yaml=two")
			if len(r.history()) != 1 {
				t.Error("a mixture was reported")
			}
		})
	}
}

func TestScanAcrossARenameIsNotConsistent(t *testing.T) {
	dir := makeReleases(t) + "/one"
	d := newTestDirectory(dir, never)
	duringFirstRead(d, func() { must(t, os.Rename(dir+"/b.yaml", dir+"/c.yaml")) })
	if snapshot, consistent := d.scan(); consistent {
		t.Errorf("accepted %q", describe(snapshot))
	}
	expectScan(t, d, "a.yaml=one c.yaml=one")
}

func TestUnreadableFilesAreErrorsOfTheirUnits(t *testing.T) {
	dir := t.TempDir()
	must(t, unix.Mkfifo(dir+"/fifo", 0o600))
	save(t, dir+"/good", pod("a"))
	save(t, dir+"/huge", strings.Repeat("#", manifests.MaxSize+1))
	point(t, dir+"/link", "gone")
	expectScan(t, newTestDirectory(dir, never), "fifo=ERR good=a huge=ERR link=ERR")
}

func TestOptionsReachTheParser(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "pods/many.yaml", pod("a")+pod("b"))
	save(t, "pods/web.yaml", "version: v1beta1\ncontainers: [{name: c, image: 'app:1'}]\n")
	d := NewDirectory(DirectoryConfig{Path: "pods", Options: manifests.Options{MaxPods: 1}}).(*directory)
	t.Cleanup(d.watcher.close)
	snapshot, _ := d.scan()
	if got := describe(snapshot); !strings.HasPrefix(got, "many.yaml=INVALID web.yaml=web") {
		t.Fatalf("scan = %q", got)
	}
	if origin := snapshot.Units[0].Result.Errors[0].Origin; origin != absolute("pods/many.yaml") {
		t.Errorf("origin = %q", origin)
	}
}

func TestOnlyChangedContentIsParsedAndReported(t *testing.T) {
	dir := t.TempDir()
	save(t, dir+"/a.yaml", pod("a"))
	d := newTestDirectory(dir, never)
	reports := 0
	report := (&heartbeat{report: func(Snapshot) { reports++ }, watcher: d.watcher}).reportChange
	report(expectScan(t, d, "a.yaml=a"))
	save(t, dir+"/a.yaml", pod("a"))
	report(expectScan(t, d, "a.yaml=a"))
	if reports != 1 {
		t.Errorf("%d reports of one content", reports)
	}

	// Same inode, size and time, as rsync --inplace --times can leave it.
	info, err := os.Stat(dir + "/a.yaml")
	must(t, err)
	must(t, os.WriteFile(dir+"/a.yaml", []byte(pod("b")), 0o644))
	must(t, os.Chtimes(dir+"/a.yaml", info.ModTime(), info.ModTime()))
	report(expectScan(t, d, "a.yaml=b"))
	if reports != 2 {
		t.Errorf("%d reports of two contents", reports)
	}
}

func TestNeighboursAndOwnReadsCauseNoScan(t *testing.T) {
	root := t.TempDir()
	save(t, root+"/store/a.yaml", pod("a"))
	point(t, root+"/pods/a.yaml", "../store/a.yaml")
	d := newTestDirectory(root+"/pods", never)
	expectScan(t, d, "a.yaml=a")
	for _, path := range []string{"/pods/app.log", "/pods/.a.yaml.swp", "/store/other.yaml", "/other.yaml"} {
		save(t, root+path, "noise")
	}
	if d.watcher.wait(t.Context(), often) {
		t.Error("unrelated files asked for a scan")
	}
	save(t, root+"/store/a.yaml", pod("b"))
	if !d.watcher.wait(t.Context(), never) {
		t.Error("the manifest did not ask for a scan")
	}
}

func TestQueueOverflowCausesAScan(t *testing.T) {
	limit, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	must(t, err)
	events, err := strconv.Atoi(strings.TrimSpace(string(limit)))
	must(t, err)
	dir := t.TempDir()
	d := newTestDirectory(dir, never)
	expectScan(t, d, "")
	// The kernel merges equal neighbours in the queue, so two files take turns.
	logs := []*os.File{startWriting(t, dir+"/0.log", ""), startWriting(t, dir+"/1.log", "")}
	for i := range events + 1 {
		_, err := logs[i%2].WriteAt([]byte("x"), 0)
		must(t, err)
	}
	save(t, dir+"/a.yaml", pod("a"))
	d.watcher.drain()
	if !d.watcher.changed {
		t.Error("the overflow went unnoticed")
	}
}

func TestWatchesOfOldReleasesAreDropped(t *testing.T) {
	root := t.TempDir()
	d := newTestDirectory(root+"/current", never)
	var counts []int
	for _, release := range []string{"a", "b", "c"} {
		save(t, root+"/"+release+"/a.yaml", pod(release))
		point(t, root+"/current", release)
		expectScan(t, d, "a.yaml="+release)
		info, err := os.ReadFile(fmt.Sprintf("/proc/self/fdinfo/%d", d.watcher.fd))
		must(t, err)
		counts = append(counts, strings.Count(string(info), "inotify wd:"))
	}
	if counts[0] == 0 || counts[2] != counts[0] {
		t.Errorf("watches after each release: %v", counts)
	}
}

func BenchmarkRescanOf50Files(b *testing.B) {
	dir := b.TempDir()
	for i := range 50 {
		if err := os.WriteFile(fmt.Sprintf("%s/%d.yaml", dir, i), []byte(pod(fmt.Sprint("p", i))), 0o644); err != nil {
			b.Fatal(err)
		}
	}
	d := newTestDirectory(dir, never)
	defer d.watcher.close()
	d.scan()
	for b.Loop() {
		d.rescanAt = time.Time{}
		d.read()
	}
}
