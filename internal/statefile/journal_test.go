package statefile

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func journalAt(path string) *Journal[string] { return &Journal[string]{path: path, version: 1} }

// journalOf writes a value and its changes, and returns the file's content too.
func journalOf(t *testing.T, parts ...string) (*Journal[string], []byte) {
	t.Helper()
	j := journalAt(filepath.Join(t.TempDir(), "state.json"))
	if err := j.Rewrite(parts[0], false); err != nil {
		t.Fatal(err)
	}
	for _, change := range parts[1:] {
		if !j.Append(change) {
			t.Fatalf("%q was not appended", change)
		}
	}
	content, err := os.ReadFile(j.path)
	if err != nil {
		t.Fatal(err)
	}
	return j, content
}

func reopen(t *testing.T, path string, content []byte) ([]string, error) {
	t.Helper()
	// Truncating a file in place makes ext4 flush it.
	_ = os.Remove(path)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	_, parts, err := OpenJournal[string](path, 1)
	return parts, err
}

func TestOnlyATornChangeIsLeftOut(t *testing.T) {
	want := []string{"value", "<one>", "two\n"}
	j, content := journalOf(t, want...)
	for end := bytes.IndexByte(content, '\n') + 1; end <= len(content); end++ {
		if got, err := reopen(t, j.path, content[:end]); err != nil || !slices.Equal(got, want[:bytes.Count(content[:end], []byte("\n"))]) {
			t.Errorf("%q opens as %q, %v", content[:end], got, err)
		}
	}
	clear(content[len(content)-20 : len(content)-10])
	if got, err := reopen(t, j.path, content); err != nil || !slices.Equal(got, want[:2]) {
		t.Errorf("with a block missing from its last change it opens as %q, %v", got, err)
	}
}

func TestDamagedChangeSetsTheFileAside(t *testing.T) {
	j, content := journalOf(t, "value", "one", "two", "three")
	lines := slices.Collect(bytes.Lines(content))
	for name, damaged := range map[string][]byte{
		"altered":      bytes.Replace(content, []byte("two"), []byte("too"), 1),
		"last altered": bytes.Replace(content, []byte("three"), []byte("there"), 1),
		"zeroed":       bytes.Replace(content, []byte("two"), make([]byte, 3), 1),
		"missing":      slices.Concat(lines[0], lines[1], lines[3]),
		"joined":       slices.Concat(lines[0], lines[1], bytes.TrimSpace(lines[2]), lines[3]),
	} {
		got, err := reopen(t, j.path, damaged)
		if aside, _ := os.ReadFile(j.path + DamagedSuffix); got != nil || !errors.Is(err, ErrDamaged) || !bytes.Equal(aside, damaged) {
			t.Errorf("%s: opens as %q, %v", name, got, err)
		}
	}
}

func TestNothingIsAppendedToAnotherFile(t *testing.T) {
	for name, meddle := range map[string]func(path string, content []byte) error{
		"removed":  func(path string, _ []byte) error { return os.Remove(path) },
		"replaced": Write,
		"cut":      func(path string, content []byte) error { return os.Truncate(path, int64(len(content)-1)) },
	} {
		j, content := journalOf(t, "value", "one")
		if err := meddle(j.path, content); err != nil || j.Append("two") {
			t.Errorf("%s: appended, or %v", name, err)
		}
	}
}

func TestChangesDoNotOutgrowTheValue(t *testing.T) {
	j, _ := journalOf(t, strings.Repeat("v", 2*leastJournal))
	change := strings.Repeat("c", leastJournal*3/4)
	if got := []bool{j.Append(change), j.Append(change), j.Append(change), j.Append("small")}; !slices.Equal(got, []bool{true, true, false, false}) {
		t.Errorf("appended: %v", got)
	}
	if info, err := os.Stat(j.path + reserveSuffix); err != nil || info.Size() < j.end {
		t.Errorf("the reserve is %v, %v; want room for %d bytes", info, err, j.end)
	}
}

func TestFailedAppendLeavesNothing(t *testing.T) {
	j, content := journalOf(t, "value", "one")
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(len(content) + 10), Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	appended := j.Append("refused")
	if err := unix.Setrlimit(unix.RLIMIT_FSIZE, &limit); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadFile(j.path); appended || !bytes.Equal(left, content) || j.Append("next") {
		t.Errorf("appended is %t, and the file has %q", appended, left)
	}
}
