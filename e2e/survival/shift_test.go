//go:build e2e

package survival

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"podagent/internal/testkit"
)

// buildShifted builds the agent with testdata/clock added to its main package.
// A change to package time would have everything compiled again; this takes one link.
func buildShifted(t *testing.T) string {
	t.Helper()
	root, dir := testkit.RepoRoot(t), t.TempDir()
	added := map[string]string{}
	for _, name := range []string{"shift.go", "shift_" + runtime.GOARCH + ".s"} {
		added[filepath.Join(root, "cmd", "podagent", name)] = filepath.Join(root, "e2e", "survival", "testdata", "clock", name)
	}
	overlay, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "podagent")
	content, err := json.Marshal(struct{ Replace map[string]string }{added})
	if err == nil {
		err = os.WriteFile(overlay, content, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command("go", "build", "-overlay", overlay, "-ldflags=-s -w -checklinkname=0", "-o", binary, "podagent/cmd/podagent").CombinedOutput(); err != nil {
		t.Fatalf("cannot build the agent with a clock of its own: %v\n%s", err, output)
	}
	return binary
}

// clock is the wall clock of one agent, and of the engine as that agent sees it. The machine's own is never set.
type clock struct {
	seconds *atomic.Int64

	mu    sync.Mutex
	jumps []jump
}

type jump struct {
	at    time.Time
	shift time.Duration
}

// useClock makes the rig run a program from buildShifted.
func (r rig) useClock(binary string) *clock {
	r.Helper()
	file, err := os.Create(filepath.Join(r.Dir, "clock"))
	r.Must(err)
	defer func() { _ = file.Close() }()
	r.Must(file.Truncate(8))
	mapped, err := unix.Mmap(int(file.Fd()), 0, 8, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	r.Must(err)
	r.Cleanup(func() { _ = unix.Munmap(mapped) })
	c := &clock{seconds: (*atomic.Int64)(unsafe.Pointer(&mapped[0]))}
	r.Machine = launcher{r.Machine, func(command *exec.Cmd) {
		command.Path, command.Env = binary, append(os.Environ(), "PODAGENT_TEST_CLOCK="+file.Name())
	}}
	r.interpose(c.carry)
	return c
}

// set makes the clock show a time, give or take a second.
func (c *clock) set(to time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	shift := time.Until(to).Round(time.Second)
	c.jumps = append(c.jumps, jump{time.Now(), shift})
	c.seconds.Store(int64(shift / time.Second))
}

// showed is what the clock showed at a true time.
func (c *clock) showed(at time.Time) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	var shift time.Duration
	for _, jump := range c.jumps {
		if jump.at.Before(at) {
			shift = jump.shift
		}
	}
	return at.Add(shift).UTC()
}

func (c *clock) now() time.Time { return c.showed(time.Now()) }

var timestamp = regexp.MustCompile(`"(Created|StartedAt|FinishedAt)":"([^"]+)"`)

// carry gives a container the times that an engine on this clock would have noted: those from before a jump stay.
func (c *clock) carry(request *http.Request) (*http.Response, error) {
	response, err := engine.RoundTrip(request)
	if err != nil || !strings.HasSuffix(request.URL.Path, "/json") {
		return response, err
	}
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	if err != nil {
		return nil, err
	}
	body = timestamp.ReplaceAllFunc(body, func(member []byte) []byte {
		parts := timestamp.FindSubmatch(member)
		at, err := time.Parse(time.RFC3339Nano, string(parts[2]))
		if err != nil {
			return member
		}
		return fmt.Appendf(nil, "%q:%q", parts[1], c.showed(at).Format(time.RFC3339Nano))
	})
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return response, nil
}
