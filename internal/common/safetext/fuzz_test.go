package safetext

import (
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzLineIsPrintable(f *testing.F) {
	f.Add("a\n\x1b[2J\xff\u202e'")
	f.Fuzz(func(t *testing.T, text string) {
		line := Line(text)
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsPrint(r) }) || Line(line) != line {
			t.Fatalf("got %q", line)
		}
	})
}
