package source

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"podagent/internal/testkit"
)

// never is a period that no test outlasts, so a report proves an inotify event.
const (
	never = time.Hour
	often = 2 * time.Millisecond
)

func TestMain(m *testing.M) {
	// Otherwise glog leaves files in the temporary directory.
	if err := flag.Set("logtostderr", "true"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

func pod(name string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Pod\nmetadata: {name: %s}\nspec: {containers: [{name: c, image: 'app:1'}]}\n", name)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// save puts a complete file in place at once, making its directory.
func save(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path+".tmp", []byte(content), 0o644))
	must(t, os.Rename(path+".tmp", path))
}

// point makes or swaps a symlink atomically.
func point(t *testing.T, link, target string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(link), 0o755))
	must(t, os.Symlink(target, link+".tmp"))
	must(t, os.Rename(link+".tmp", link))
}

// startWriting truncates path and leaves it open with content in it.
func startWriting(t *testing.T, path, content string) *os.File {
	t.Helper()
	file, err := os.Create(path)
	must(t, err)
	t.Cleanup(func() { file.Close() })
	_, err = file.WriteString(content)
	must(t, err)
	return file
}

// describe gives "ERR" or, for each unit, "name=pod,pod", "name=ERR" or "name=INVALID".
func describe(snapshot Snapshot) string {
	if snapshot.Err != nil {
		return "ERR"
	}
	var units []string
	for _, unit := range snapshot.Units {
		var names []string
		switch {
		case unit.Err != nil:
			names = []string{"ERR"}
		case len(unit.Result.Errors) > 0:
			names = []string{"INVALID"}
		default:
			for _, declared := range unit.Result.Objects {
				names = append(names, declared.Key().Name)
			}
		}
		units = append(units, filepath.Base(unit.Origin)+"="+strings.Join(names, ","))
	}
	return strings.Join(units, " ")
}

type recorder struct {
	t    *testing.T
	stop func()

	mu        sync.Mutex
	snapshots []Snapshot
}

func record(t *testing.T, source Source) *recorder {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	r := &recorder{t: t, stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		source.Run(ctx, func(snapshot Snapshot) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.snapshots = append(r.snapshots, snapshot)
		})
	})
	t.Cleanup(func() {
		r.stop()
		if t.Failed() {
			t.Logf("reported: %q", r.history())
		}
	})
	return r
}

func (r *recorder) history() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []string
	for _, snapshot := range r.snapshots {
		all = append(all, describe(snapshot))
	}
	return all
}

// await returns the latest snapshot once it is described by want.
func (r *recorder) await(want string) (latest Snapshot) {
	r.t.Helper()
	testkit.Eventually(r.t, fmt.Sprintf("the snapshot %q", want), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(r.snapshots) == 0 {
			return false
		}
		latest = r.snapshots[len(r.snapshots)-1]
		return describe(latest) == want
	})
	return latest
}

func newTestDirectory(path string, rescanEvery time.Duration) *directory {
	return NewDirectory(DirectoryConfig{Path: path, RescanEvery: rescanEvery}).(*directory)
}

// expectScan drives a directory by hand.
func expectScan(t *testing.T, d *directory, want string) Snapshot {
	t.Helper()
	t.Cleanup(d.watcher.close)
	snapshot, consistent := d.scan()
	if got := describe(snapshot); !consistent || got != want {
		t.Fatalf("scan = %q (consistent: %v, %+v), want %q", got, consistent, snapshot, want)
	}
	return snapshot
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v, want one with %q", err, want)
	}
}
