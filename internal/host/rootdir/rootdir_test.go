package rootdir

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestEverySpellingIsOneLockedDirectory(t *testing.T) {
	first, err := Lock(filepath.Join(t.TempDir(), "new"))
	if err != nil {
		t.Fatal(err)
	}
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(first.Path, link); err != nil {
		t.Fatal(err)
	}
	if _, err := Lock(link + "/"); err == nil || !strings.Contains(err.Error(), "process "+strconv.Itoa(os.Getpid())) {
		t.Fatalf("second lock: %v", err)
	}
	first.Unlock()
	second, err := Lock(link)
	if err != nil || second.Path != first.Path {
		t.Fatalf("after unlocking: %+v, %v", second, err)
	}
	second.Unlock()
}

func TestDefaultPath(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	for _, test := range []struct {
		uid         int
		state, want string
	}{
		{0, "/state", System},
		{1000, "/state", "/state/podagent"},
		{1000, "relative", "/home/u/.local/state/podagent"},
	} {
		t.Setenv("XDG_STATE_HOME", test.state)
		if got, err := defaultPath(agent, test.uid); got != test.want || err != nil {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
		if got, err := defaultPath("podregistry", test.uid); got != filepath.Join(filepath.Dir(test.want), "podregistry") || err != nil {
			t.Errorf("podregistry, %+v: got %q, %v", test, got, err)
		}
	}
}
