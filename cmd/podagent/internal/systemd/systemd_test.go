package systemd

import (
	"context"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestParseEnvironment(t *testing.T) {
	got, ignored := ParseEnvironment("# A=no\n; B=no\n\n  C = a b \r\nD=\"x \\\"y\\\" \\n \"\nE='a\\\nb'\nexport F=1\nG=a\\\nb # c\nH=\nwords\nI=it's $HOME\nJ=\"open")
	want := []Assignment{{"C", "a b", 4}, {"D", `x "y" \n `, 5}, {"E", "a\\\nb", 6}, {"G", "ab # c", 9}, {"H", "", 11}, {"I", "it's $HOME", 13}, {"J", "open", 14}}
	if !slices.Equal(got, want) || !slices.Equal(ignored, []int{8, 12}) {
		t.Errorf("got %#v, ignoring lines %v", got, ignored)
	}
}

// wedging answers a number of pings, and then none.
type wedging struct{ pings int }

func (w *wedging) Ping(ctx context.Context) error {
	if w.pings--; w.pings < 0 {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (*wedging) Status() string { return "fine\nMAINPID=1" }

func TestWatchdogIsFedOnlyWhileTheServiceAnswers(t *testing.T) {
	for limit, feeds := range map[string]int{"60000000": 3, "": 0} {
		path := filepath.Join(t.TempDir(), "notify")
		socket, err := net.ListenPacket("unixgram", path)
		if err != nil {
			t.Fatal(err)
		}
		defer socket.Close()
		t.Setenv("NOTIFY_SOCKET", path)
		t.Setenv("WATCHDOG_USEC", limit)
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			Supervise(ctx, &wedging{pings: 3})
		})
		var heard string
		for buffer := make([]byte, 256); !strings.Contains(heard, "STOPPING=1"); {
			_ = socket.SetReadDeadline(time.Now().Add(time.Minute))
			n, _, err := socket.ReadFrom(buffer)
			if err != nil {
				t.Fatal(heard, err)
			}
			heard += string(buffer[:n]) + "\n"
		}
		if !strings.HasPrefix(heard, "READY=1\n") || strings.Count(heard, "WATCHDOG=1") != feeds || strings.Count(heard, "STATUS=fine") != 1 || strings.Contains(heard, "\nMAINPID") {
			t.Errorf("with a limit of %q:\n%s", limit, heard)
		}
	}
}
