package logfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"podagent/agent/container"
)

func entry(second int, tag, text string) string {
	return fmt.Sprintf("2030-01-02T04:04:%02d.5+01:00 stdout %s %s\n", second, tag, text)
}

func newPath(t testing.TB) string {
	dir := filepath.Join(t.TempDir(), "pod")
	must(t, os.Mkdir(dir, 0o700))
	return filepath.Join(dir, "app.0.x.log")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func add(t testing.TB, path string, content ...string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	_, err = file.WriteString(strings.Join(content, ""))
	must(t, errors.Join(err, file.Close()))
}

func read(t testing.TB, path string, options container.LogOptions) string {
	t.Helper()
	log, err := Open(path, options)
	must(t, err)
	defer log.Close()
	var out bytes.Buffer
	must(t, log.Copy(t.Context(), &out, nil))
	return out.String()
}

func TestReading(t *testing.T) {
	path := newPath(t)
	if got := read(t, path, container.LogOptions{Tail: new(3)}); got != "" {
		t.Errorf("a log with no file has %q", got)
	}
	add(t, rotated(path), entry(1, "F", "one"), entry(2, "P", "t"))
	add(t, path, entry(3, "P:other", "w"), entry(4, "F", "o  words"), entry(5, "F", ""), "\x00\x00torn\n", entry(6, "P", "prompt> "), "2030-01-02T")
	second := func(n int) time.Time { return time.Date(2030, 1, 2, 3, 4, n, 0, time.UTC) }
	for name, test := range map[string]struct {
		options container.LogOptions
		want    string
	}{
		"all":                    {container.LogOptions{}, "one\ntwo  words\n\ntorn\nprompt> "},
		"tail 0":                 {container.LogOptions{Tail: new(0)}, ""},
		"an unfinished tail":     {container.LogOptions{Tail: new(1)}, "prompt> "},
		"a tail across files":    {container.LogOptions{Tail: new(4)}, "two  words\n\ntorn\nprompt> "},
		"too long a tail":        {container.LogOptions{Tail: new(9)}, "one\ntwo  words\n\ntorn\nprompt> "},
		"since inside a line":    {container.LogOptions{Since: second(3)}, "\nprompt> "},
		"one timestamp per line": {container.LogOptions{Since: second(2), Timestamps: true}, "2030-01-02T03:04:02.500000000Z two  words\n2030-01-02T03:04:05.500000000Z \n2030-01-02T03:04:06.500000000Z prompt> "},
	} {
		if got := read(t, path, test.options); got != test.want {
			t.Errorf("%s: got %q; want %q", name, got, test.want)
		}
	}
}

func TestTailIsTheEndOfTheWhole(t *testing.T) {
	for seed := range uint64(30) {
		random, path := rand.New(rand.NewPCG(seed, 0)), newPath(t)
		var want strings.Builder
		for _, name := range []string{rotated(path), path} {
			for range random.IntN(40) {
				text, tag := strings.Repeat("x", random.IntN([]int{3, 2 * blockSize / 3, 2 * blockSize}[random.IntN(3)]))+"y", "P"
				if want.WriteString(text); random.IntN(3) > 0 {
					tag = "F"
					want.WriteString("\n")
				}
				add(t, name, entry(1, tag, text))
			}
		}
		lines := slices.Collect(strings.Lines(want.String()))
		for _, tail := range []int{0, 1, random.IntN(len(lines) + 1), len(lines), len(lines) + 1} {
			if got := read(t, path, container.LogOptions{Tail: &tail}); got != strings.Join(lines[max(len(lines)-tail, 0):], "") {
				t.Errorf("seed %d: the last %d of %d lines are wrong", seed, tail, len(lines))
			}
		}
	}
}

func TestFollowingAcrossRotations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newPath(t)
		log, err := Open(path, container.LogOptions{Follow: true})
		must(t, err)
		defer log.Close()
		reader, writer := io.Pipe()
		exited := make(chan struct{})
		go func() {
			writer.CloseWithError(log.Copy(t.Context(), writer, func() bool {
				select {
				case <-exited:
					return false
				default:
					return true
				}
			}))
		}()
		expect := func(want string) {
			t.Helper()
			got := make([]byte, len(want))
			if _, err := io.ReadFull(reader, got); err != nil || string(got) != want {
				t.Fatalf("got %q, %v; want %q", got, err, want)
			}
		}
		rotate := func(first string) {
			must(t, Rotate(path, func() error { add(t, path, entry(1, "F", first)); return nil }))
		}

		half := entry(1, "F", "a")
		add(t, path, half[:9])
		time.Sleep(time.Second)
		add(t, path, half[9:])
		expect("a\n")

		synctest.Wait()
		rotate("c")
		time.Sleep(pollInterval + 1)
		add(t, rotated(path), entry(1, "F", "b"))
		expect("b\nc\n")

		synctest.Wait()
		add(t, path, entry(1, "F", "d"))
		rotate("e")
		rotate("f")
		close(exited)
		expect("d\ne\nf\n")
		if rest, err := io.ReadAll(reader); len(rest) > 0 || err != nil {
			t.Fatalf("at the end: %q, %v", rest, err)
		}
	})
}

func TestFollowingEndsWithItsContext(t *testing.T) {
	log, err := Open(newPath(t), container.LogOptions{Follow: true})
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	if err := log.Copy(ctx, io.Discard, func() bool { cancel(); return true }); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func TestARotationThatFailsIsFinishedLater(t *testing.T) {
	path := newPath(t)
	expectDue := func(want ...string) {
		t.Helper()
		if got := Due(filepath.Dir(filepath.Dir(path)), 60); !slices.Equal(got, want) {
			t.Fatalf("due: %v; want %v", got, want)
		}
	}
	add(t, path, entry(1, "F", "a"))
	expectDue()
	add(t, path, entry(1, "F", "b"))
	expectDue(path)
	if err := Rotate(path, func() error { return io.ErrClosedPipe }); !errors.Is(err, io.ErrClosedPipe) {
		t.Fatal(err)
	}
	expectDue(path)
	must(t, Rotate(path, func() error { add(t, path, entry(1, "F", "c")); return nil }))
	expectDue()
	if got := read(t, path, container.LogOptions{}); got != "a\nb\nc\n" {
		t.Fatalf("got %q", got)
	}
	must(t, errors.Join(Remove(path), Remove(path), os.Remove(filepath.Dir(path))))
}

func FuzzTail(f *testing.F) {
	f.Add(entry(1, "P", "a")+entry(2, "F", "b")+"\x00\n"+entry(3, "F", "")+"2030", uint8(2))
	path := newPath(f)
	f.Fuzz(func(t *testing.T, content string, tail uint8) {
		must(t, os.WriteFile(path, []byte(content), 0o600))
		all, end := read(t, path, container.LogOptions{}), read(t, path, container.LogOptions{Tail: new(int(tail))})
		if !strings.HasSuffix(all, end) {
			t.Fatalf("%q does not end in %q", all, end)
		}
	})
}
