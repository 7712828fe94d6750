package catalog

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The fixture is never edited or made again: see agent/testdata/README.md.
func TestFormat1OpensWithItsChanges(t *testing.T) {
	r := newRig(t, 0)
	fixture, err := os.ReadFile("testdata/format1/catalog.json")
	r.must(err)
	r.must(os.WriteFile(filepath.Join(r.root, storeName), fixture, 0o600))
	news := r.open(0).TakeNews()
	var got []string
	for _, pod := range news.Declared {
		name, _, _ := strings.Cut(pod.Name, "-")
		got = append(got, fmt.Sprintf("%s runs %s with %s", name, pod.Pod.Spec.Containers[0].Image, pod.Config.All()[0].Secret.Data["value"]))
	}
	for _, pod := range news.Removed {
		got = append(got, pod.Name+" is removed")
	}
	slices.Sort(got)
	if want := []string{"edited runs app:2 with one", "leaving is removed", "web runs app:1 with one"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
