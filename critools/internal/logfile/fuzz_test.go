package logfile

import (
	"strings"
	"testing"
	"time"
)

func FuzzRecordRoundTrip(f *testing.F) {
	f.Add(int64(1), "text with  spaces", false)
	f.Add(int64(1893456000123456789), "", true)
	f.Fuzz(func(t *testing.T, nanoseconds int64, text string, partial bool) {
		text = strings.ReplaceAll(text, "\n", "")
		at, tag, want := time.Unix(0, nanoseconds).UTC(), "F", text+"\n"
		if partial {
			tag, want = "P", text
		}
		line := []byte(at.Format(time.RFC3339Nano) + " stderr " + tag + " " + text + "\n")
		if got := parse(line); !got.time.Equal(at) || string(got.text) != want || endsLine(line) == partial {
			t.Errorf("%q reads as %q at %v; ends its line: %t", line, got.text, got.time, endsLine(line))
		}
		if got := parse([]byte(text)).text; !strings.HasSuffix(text, string(got)) {
			t.Errorf("%q reads as %q", text, got)
		}
	})
}
