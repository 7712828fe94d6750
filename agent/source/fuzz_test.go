package source

import (
	"path/filepath"
	"testing"
)

func FuzzHolderIsTheDeepestMount(f *testing.F) {
	f.Add("mnt/a b/pods", "mnt/a", "mnt")
	f.Add("mnt/a", "mnt", "mnt/a")
	f.Fuzz(func(t *testing.T, path, first, second string) {
		path = filepath.Join("/", path)
		table := []mount{{"/", "root"}, {filepath.Join("/", first), "first"}, {filepath.Join("/", second), "second"}}
		var want mount
		for dir := path; dir != "/" && want == (mount{}); dir = filepath.Dir(dir) {
			for _, candidate := range table {
				if candidate.Point == dir {
					want = candidate
				}
			}
		}
		if got := holder(table, path); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
