package source

import (
	"os"
	"slices"
	"testing"
	"time"
)

func denyLease(*os.File) (func(), error) { return nil, errNoLease }

func finishWriting(t *testing.T, file *os.File, content string) {
	t.Helper()
	_, err := file.WriteString(content)
	must(t, err)
	must(t, file.Close())
}

// age makes a file look long finished, so that only its writer's state can tell.
func age(t *testing.T, path string) {
	t.Helper()
	past := time.Now().Add(-time.Hour)
	must(t, os.Chtimes(path, past, past))
}

func TestRescanInMidWrite(t *testing.T) {
	for name, lease := range map[string]func(*os.File) (func(), error){"lease": takeReadLease, "no lease": denyLease} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := dir + "/a.yaml"
			save(t, path, pod("a")+pod("b"))
			age(t, path)
			d := newTestDirectory(dir, never)
			d.lease = lease
			before := expectScan(t, d, "a.yaml=a,b").Units[0]

			file := startWriting(t, path, pod("a"))
			age(t, path)
			if during := expectScan(t, d, "a.yaml=a,b").Units[0]; during != before {
				t.Errorf("unit = %+v, want %+v", during, before)
			}
			d.files[path].busySince = time.Now().Add(-quietWriteFor)
			expectError(t, expectScan(t, d, "a.yaml=ERR").Units[0].Err, "still being written")

			must(t, os.Rename(path, dir+"/b.yaml"))
			expectScan(t, d, "b.yaml=ERR")
			finishWriting(t, file, pod("c"))
			expectScan(t, d, "b.yaml=a,c")
		})
	}
}

func TestStartInMidWrite(t *testing.T) {
	root := t.TempDir()
	file := startWriting(t, root+"/elsewhere", pod("a"))
	age(t, root+"/elsewhere")
	// The watched directory hears nothing of writes through another hard link.
	must(t, os.MkdirAll(root+"/far/pods", 0o755))
	must(t, os.Link(root+"/elsewhere", root+"/far/pods/a.yaml"))
	r := record(t, newTestDirectory(root+"/far/pods", never))
	r.await("a.yaml=ERR")
	finishWriting(t, file, pod("b"))
	r.await("a.yaml=a,b")
	if slices.Contains(r.history(), "a.yaml=a") {
		t.Error("half of the file was reported")
	}
}

func TestFileOfUnknownWriterMustBeStill(t *testing.T) {
	dir := t.TempDir()
	save(t, dir+"/a.yaml", pod("a"))
	d := newTestDirectory(dir, never)
	d.lease = func(file *os.File) (func(), error) {
		d.lease = denyLease
		// Set just before it is read, so that it is fresh on a slow machine too.
		soon := time.Now().Add(stillFor / 2)
		must(t, os.Chtimes(file.Name(), soon, soon))
		return denyLease(file)
	}
	expectScan(t, d, "a.yaml=ERR")
	age(t, dir+"/a.yaml")
	expectScan(t, d, "a.yaml=a")
	save(t, dir+"/a.yaml", pod("b"))
	expectScan(t, d, "a.yaml=b")
}

func TestFirstWriteOfASingleFileIsSeen(t *testing.T) {
	path := t.TempDir() + "/a.yaml"
	d := newTestDirectory(path, never)
	d.lease = denyLease
	expectScan(t, d, "ERR")
	file := startWriting(t, path, pod("a"))
	age(t, path)
	expectScan(t, d, "a.yaml=ERR")
	finishWriting(t, file, pod("b"))
	expectScan(t, d, "a.yaml=a,b")
}

func TestConstantRewritesNeverShowAPart(t *testing.T) {
	dir := t.TempDir()
	save(t, dir+"/a.yaml", pod("a")+pod("z"))
	r := record(t, newTestDirectory(dir, often))
	r.await("a.yaml=a,z")
	for i := range 1000 {
		finishWriting(t, startWriting(t, dir+"/a.yaml", pod([]string{"a", "b"}[i%2])), pod("z"))
	}
	r.await("a.yaml=b,z")
	for _, got := range r.history() {
		if got != "a.yaml=a,z" && got != "a.yaml=b,z" && got != "a.yaml=ERR" {
			t.Fatalf("reported %q", got)
		}
	}
}
