package volumes

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func generation(t *testing.T, dir string) string {
	t.Helper()
	name, err := os.Readlink(dir + "/..data")
	must(t, err)
	return name
}

func TestProjectedModes(t *testing.T) {
	f := newFixture(t)
	must(t, os.MkdirAll(f.dir, 0o700))
	must(t, os.Chmod(f.dir, 0o755))
	r := mounting(secret()).holding("a", "1", "deep/b", "2", "shut", "3")
	r.Files["v"][1].Mode, r.Files["v"][2].Mode = 0o777, 0
	mount := f.mounts(r)[0]
	if !mount.ReadOnly {
		t.Error("it is writable")
	}
	for path, mode := range map[string]os.FileMode{".": 0o755, "..data": 0o755, "a": 0o644, "deep": 0o755, "deep/b": 0o777, "shut": 0} {
		wantMode(t, mount.HostPath+"/"+path, mode)
	}
	for dir := filepath.Dir(mount.HostPath); within(f.dir, dir); dir = filepath.Dir(dir) {
		wantMode(t, dir, 0o700)
	}
	before := generation(t, mount.HostPath)
	must(t, f.Refresh(r))
	if f.mount(r); generation(t, mount.HostPath) != before {
		t.Error("unchanged files were swapped")
	}
}

func TestRefresh(t *testing.T) {
	f, r := newFixture(t), mounting(secret())
	must(t, f.Refresh(r.holding("a", "1")))
	wantGone(t, f.dir)

	dir := f.mount(r.holding("a", "1", "stale", "2", "turns", "file"))
	old := generation(t, dir)
	must(t, f.Refresh(r.holding("a", "2", "turns/dir", "3")))
	must(t, f.Refresh(r))
	dryRun := r.holding("a", "pending")
	dryRun.DryRun = true
	f.mount(dryRun)
	wantContent(t, dir+"/a", "2")
	wantContent(t, dir+"/turns/dir", "3")
	wantGone(t, dir+"/stale")
	wantGone(t, dir+"/"+old)

	must(t, f.Refresh(r.holding()))
	wantGone(t, dir+"/a")
}

func TestReadersSeeOneVersion(t *testing.T) {
	f, r := newFixture(t), mounting(secret())
	dir := f.mount(r.holding("a", "first", "b", "first"))
	var writers sync.WaitGroup
	for writer := range 2 {
		writers.Go(func() {
			for i := range 40 {
				version := strconv.Itoa(2*i + writer)
				if err := f.Refresh(r.holding("a", version, "b", version)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	done := make(chan struct{})
	go func() { writers.Wait(); close(done) }()
	defer writers.Wait()
	for running := true; running; {
		select {
		case <-done:
			running = false
		default:
		}
		name := generation(t, dir)
		a, errA := os.ReadFile(dir + "/a")
		b, errB := os.ReadFile(dir + "/b")
		if generation(t, dir) == name && (errA != nil || errB != nil || len(a) == 0 || string(a) != string(b)) {
			t.Fatalf("read %q, %v and %q, %v", a, errA, b, errB)
		}
	}
}

func TestDamageIsRepaired(t *testing.T) {
	for name, damage := range map[string]func(dir string) error{
		"truncated":  func(dir string) error { return os.Truncate(dir+"/a", 0) },
		"zeroed":     func(dir string) error { return os.WriteFile(dir+"/a", []byte{0}, 0) },
		"mode":       func(dir string) error { return os.Chmod(dir+"/a", 0o600) },
		"file lost":  func(dir string) error { return os.Remove(dir + "/..data/a") },
		"link lost":  func(dir string) error { return os.Remove(dir + "/a") },
		"data lost":  func(dir string) error { return os.Remove(dir + "/..data") },
		"mid-swap":   func(dir string) error { return os.Symlink("x", dir+"/..data_tmp") },
		"left over":  func(dir string) error { return os.Mkdir(dir+"/..2020", 0o700) },
		"all lost":   os.RemoveAll,
		"root's own": func(dir string) error { return os.Chmod(dir, 0o700) },
	} {
		t.Run(name, func(t *testing.T) {
			f, r := newFixture(t), mounting(secret()).holding("a", "1")
			must(t, damage(f.mount(r)))
			dir := f.mount(r)
			wantContent(t, dir+"/a", "1")
			wantMode(t, dir+"/a", 0o644)
			wantMode(t, dir, 0o755)
			if found, _ := names(dir); len(found) != 3 {
				t.Errorf("it holds %q", found)
			}
		})
	}
}

func TestBadFilePaths(t *testing.T) {
	f := newFixture(t)
	for _, path := range []string{"../x", "/x", "..data", ".", "", "a/../b"} {
		f.refuses(mounting(secret()).holding(path, "1"), "not a valid path")
	}
	f.refuses(mounting(secret()).holding("a", "1", "a/b", "2"), "both a file and a directory")
}

func TestMountsNestedInProjectedFiles(t *testing.T) {
	f, file := newFixture(t), t.TempDir()+"/file"
	write(t, file, "")
	r := mounting(secret()).and("cache", "/v/cache", emptyDir()).and("file", "/v/conf/extra", hostPath(file, corev1.HostPathFile))
	dir := f.mount(r.holding("conf/a", "1", "conf/stale", "2", "cache", "hidden"))
	// A mount point that is deleted or renamed is unmounted in the container.
	held, err := os.Open(dir + "/conf/extra")
	must(t, err)
	defer held.Close()
	before, err := held.Stat()
	must(t, err)

	must(t, f.Refresh(r.holding("conf/a", "2")))
	wantContent(t, dir+"/conf/a", "2")
	wantGone(t, dir+"/conf/stale")
	wantMode(t, dir+"/cache", 0o755)
	if after, err := os.Stat(dir + "/conf/extra"); err != nil || !os.SameFile(before, after) || !after.Mode().IsRegular() {
		t.Errorf("the mount point was replaced: %v", err)
	}

	part := r.sub("conf").holding("conf/a", "1")
	if first := f.mount(part); f.mount(part) != first {
		t.Error("mount points were taken for damage")
	}
}

func TestSubPathOfProjectedFiles(t *testing.T) {
	f, r := newFixture(t).unprivileged(), mounting(secret()).sub("a")
	running := f.mount(r.holding("a", "1", "ab", "2"))
	if again := f.mount(r.holding("a", "1")); again != running {
		t.Errorf("%s was copied again, to %s", running, again)
	}
	must(t, f.Refresh(r.holding("a", "2")))
	wantContent(t, f.mount(r.holding("a", "3")), "3")
	wantContent(t, running, "1")
	wantMode(t, filepath.Dir(filepath.Dir(running)), 0o700)

	dir := f.mount(r.sub("d/").holding("d/x", "4", "dy", "5"))
	wantContent(t, dir+"/x", "4")
	if found, _ := names(dir); len(found) != 1 {
		t.Errorf("it holds %q", found)
	}

	f.refuses(r.sub("typo").holding("a", "1"), `subPath "typo" names no file`)
	r.Pod.Spec.Volumes[0].Secret.Optional = new(true)
	wantMode(t, f.mount(r.sub("typo")), 0o755)
}

func TestErrorsHoldNoExpandedValue(t *testing.T) {
	for _, source := range []corev1.VolumeSource{secret(), emptyDir()} {
		for _, value := range []string{"hunter2", "/hunter2", "../hunter2", "hunter2\x00"} {
			r := mounting(source).holding("a", "hunter2")
			r.Container.VolumeMounts[0].SubPathExpr, r.SubPaths = "$(PASSWORD)", []string{value}
			if _, _, err := newFixture(t).unprivileged().Mount(r); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: %v", value, err)
			}
		}
	}
}
