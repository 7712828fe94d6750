package statefile

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// values stands for a journal's content, or for a change in which an empty value deletes.
type values map[string]string

func (v values) records() (records []Record) {
	for _, key := range slices.Sorted(maps.Keys(v)) {
		record := Record{Key: key}
		if v[key] != "" {
			record.Value = []byte(strconv.Quote(v[key]))
		}
		records = append(records, record)
	}
	return records
}

func rewrite(path string, content values, urgent bool) (*Journal, error) {
	j := &Journal{path: path, version: 2}
	return j, j.Rewrite(slices.Values(content.records()), urgent)
}

func open(path string) (*Journal, values, error) {
	content := values{}
	j, err := OpenJournal(path, 2, func(record Record) (err error) {
		content[record.Key], err = strconv.Unquote(string(record.Value))
		return err
	})
	return j, content, err
}

// journalOf writes a content and its changes, and returns the file's text too.
func journalOf(t *testing.T, content values, changes ...values) (*Journal, []byte) {
	t.Helper()
	j, err := rewrite(filepath.Join(t.TempDir(), "state.json"), content, false)
	if err != nil {
		t.Fatal(err)
	}
	for _, change := range changes {
		if !j.Append(change.records()) {
			t.Fatalf("%q was not appended", change)
		}
	}
	return j, textOf(t, j.path)
}

func textOf(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func put(t *testing.T, path string, text []byte) string {
	t.Helper()
	// Truncating a file in place makes ext4 flush it.
	_ = os.Remove(path)
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// A crash may come at any byte of a line, and before or amid the erasing that follows it.
func TestCrashLeavesAChangeWholeOrOut(t *testing.T) {
	old, edited := values{"a": "<first>", "b": "second\n", "c": "third"}, values{"a": "new", "c": "third", "d": "fourth"}
	j, before := journalOf(t, old)
	if !j.Append(values{"a": "new", "b": "", "d": "fourth"}.records()) {
		t.Fatal("not appended")
	}
	after := textOf(t, j.path)
	for end := len(before); end < len(after); end++ {
		text := slices.Concat(before, after[len(before):end])
		if _, got, err := open(put(t, j.path, text)); err != nil || !maps.Equal(got, old) {
			t.Errorf("%q opens as %q, %v", text, got, err)
		}
	}
	holed := slices.Concat(before, after[len(before):])
	clear(holed[len(holed)-20 : len(holed)-10])
	if _, got, err := open(put(t, j.path, holed)); err != nil || !maps.Equal(got, old) {
		t.Errorf("with a block missing from its last change it opens as %q, %v", got, err)
	}
	for erased := range before {
		text := slices.Concat(after[:erased], before[erased:], after[len(before):])
		if opened, got, err := open(put(t, j.path, text)); err != nil || !maps.Equal(got, edited) || opened.Unclean() == bytes.Equal(text, after) {
			t.Errorf("%q opens as %q, %v; unclean is %t", text, got, err, opened.Unclean())
		}
	}
}

func TestDamageSetsTheFileAside(t *testing.T) {
	j, text := journalOf(t, values{"a": "one", "b": "two"}, values{"a": "three"}, values{"c": "four"}, values{"d": "five"})
	lines := slices.Collect(bytes.Lines(text))
	damages := map[string][]byte{
		"altered":           bytes.Replace(text, []byte("two"), []byte("too"), 1),
		"last altered":      bytes.Replace(text, []byte("five"), []byte("hive"), 1),
		"key altered":       bytes.Replace(text, []byte(`"c"`), []byte(`"e"`), 1),
		"longer":            bytes.Replace(text, []byte("four"), []byte("fourth"), 1),
		"zeroed":            bytes.Replace(text, []byte("two"), make([]byte, 3), 1),
		"line missing":      slices.Concat(slices.Delete(slices.Clone(lines), 5, 6)...),
		"joined":            slices.Concat(slices.Concat(lines[:5]...), bytes.TrimSpace(lines[5]), lines[6]),
		"successor cut off": slices.Concat(lines[:4]...),
		"not JSON":          []byte("garbage"),
	}
	for end := range len(slices.Concat(lines[:4]...)) {
		damages[fmt.Sprint("cut at ", end)] = text[:end]
	}
	for name, damaged := range damages {
		if _, _, err := open(put(t, j.path, damaged)); !errors.Is(err, ErrDamaged) || !bytes.Equal(textOf(t, j.path+DamagedSuffix), damaged) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOtherFormatsAreLeftAsTheyAre(t *testing.T) {
	for text, want := range map[string]error{`{"version":1,"data":[1]}`: ErrOlder, `{"version":3,"data":[1]}`: ErrNewer} {
		path := put(t, filepath.Join(t.TempDir(), "state.json"), []byte(text))
		if j, _, err := open(path); !errors.Is(err, want) || j.Append(values{"a": "b"}.records()) || string(textOf(t, path)) != text {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestNothingIsAppendedToAnotherFile(t *testing.T) {
	for name, meddle := range map[string]func(path string, content []byte) error{
		"removed":  func(path string, _ []byte) error { return os.Remove(path) },
		"replaced": Write,
		"cut":      func(path string, content []byte) error { return os.Truncate(path, int64(len(content)-1)) },
	} {
		j, content := journalOf(t, values{"a": "one"})
		if err := meddle(j.path, content); err != nil || j.Append(values{"b": "two"}.records()) {
			t.Errorf("%s: appended, or %v", name, err)
		}
	}
}

func TestFileHoldsItsValuesAndNoMore(t *testing.T) {
	random, want, rewrites := rand.New(rand.NewPCG(1, 2)), values{"kept": "for ever"}, 0
	j, _ := journalOf(t, want)
	for step := range 200 {
		key, value := fmt.Sprint(random.IntN(5)), fmt.Sprintf("<%d>%s", step, strings.Repeat("x", random.IntN(8000)))
		if want[key] = value; random.IntN(4) == 0 {
			value = ""
			delete(want, key)
		}
		if !j.Append(values{key: value}.records()) {
			if rewrites++; j.Rewrite(slices.Values(want.records()), false) != nil {
				t.Fatal("cannot rewrite")
			}
		}
		reopened, got, err := open(j.path)
		text := textOf(t, j.path)
		if err != nil || !maps.Equal(got, want) || reopened.Unclean() || bytes.Count(text, []byte(">")) != len(want)-1 || len(text) > 2*5*8200+leastJournal {
			t.Fatalf("step %d: %d bytes with %d values, %v", step, len(text), bytes.Count(text, []byte(">")), err)
		}
		if info, err := os.Stat(j.path + reserveSuffix); err != nil || info.Size() < int64(len(text)) {
			t.Fatalf("the reserve is %v, %v; want room for %d bytes", info, err, len(text))
		}
		if step%7 == 0 {
			j = reopened
		}
	}
	if rewrites == 0 || rewrites > 10 {
		t.Errorf("it was written anew %d times", rewrites)
	}
}

func TestFailedAppendLeavesNothing(t *testing.T) {
	j, content := journalOf(t, values{"a": "one"})
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(len(content) + 10), Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	appended := j.Append(values{"a": "refused"}.records())
	if err := unix.Setrlimit(unix.RLIMIT_FSIZE, &limit); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadFile(j.path); appended || !bytes.Equal(left, content) || j.Append(values{"a": "next"}.records()) {
		t.Errorf("appended is %t, and the file has %q", appended, left)
	}
}

func TestEarlierJournalOpensWithItsChanges(t *testing.T) {
	path, text, sum := filepath.Join(t.TempDir(), "state.json"), []byte("{\"version\":1,\"data\":\"value\"}\n"), uint32(0)
	want := []string{"value", "one", "two", "three"}
	for _, change := range want[1:] {
		sum = crc32.Update(sum, crc32.IEEETable, []byte(strconv.Quote(change)))
		text = fmt.Appendf(text, "{\"crc32\":%d,\"change\":%q}\n", sum, change)
	}
	for end := bytes.IndexByte(text, '\n') + 1; end <= len(text); end++ {
		if got, err := LoadWithChanges[string](put(t, path, text[:end]), 1); err != nil || !slices.Equal(got, want[:bytes.Count(text[:end], []byte("\n"))]) {
			t.Errorf("%q opens as %q, %v", text[:end], got, err)
		}
	}
	lines := slices.Collect(bytes.Lines(text))
	for name, damaged := range map[string][]byte{
		"altered":      bytes.Replace(text, []byte("two"), []byte("too"), 1),
		"last altered": bytes.Replace(text, []byte("three"), []byte("there"), 1),
		"zeroed":       bytes.Replace(text, []byte("two"), make([]byte, 3), 1),
		"missing":      slices.Concat(lines[0], lines[1], lines[3]),
		"joined":       slices.Concat(lines[0], lines[1], bytes.TrimSpace(lines[2]), lines[3]),
	} {
		if got, err := LoadWithChanges[string](put(t, path, damaged), 1); got != nil || !errors.Is(err, ErrDamaged) || !bytes.Equal(textOf(t, path+DamagedSuffix), damaged) {
			t.Errorf("%s: opens as %q, %v", name, got, err)
		}
	}
}
