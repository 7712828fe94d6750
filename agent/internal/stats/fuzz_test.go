package stats

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"

	"podagent/agent/container"
)

func FuzzCgroupPathStaysInItsMount(f *testing.F) {
	f.Add("/system.slice/docker-abc.scope/init", "abc", "/")
	f.Add("/../docker/abc", "abc", "/docker")
	f.Fuzz(func(t *testing.T, path, id, root string) {
		cgroup, found := cutAfterID(path, container.ID(id))
		if !found {
			return
		}
		if !strings.HasPrefix(path+"/", cgroup+"/") || !strings.HasSuffix(strings.TrimSuffix(cgroup, ".scope"), id) {
			t.Fatalf("cut to %q", cgroup)
		}
		dir, mounted := mountedAt([]*mountinfo.Info{{Root: root, Mountpoint: "/cgroup", FSType: "cgroup2"}}, unified, cgroup)
		if mounted && !strings.HasPrefix(dir+"/", "/cgroup/") {
			t.Fatalf("%q is outside the mount", dir)
		}
	})
}

func FuzzNumbers(f *testing.F) {
	f.Add(uint64(1<<64-1), "007 12 kB 4")
	f.Fuzz(func(t *testing.T, first uint64, rest string) {
		words := strings.Fields(fmt.Sprint(first, " ", rest))
		values := numbers(words)
		if len(values) == 0 {
			t.Fatalf("no number in %q", words)
		}
		// Callers pick columns by position, so none may be left out.
		for i, value := range values {
			if strings.TrimLeft(words[i], "0") != strings.TrimLeft(strconv.FormatUint(value, 10), "0") {
				t.Fatalf("%q reads as %v", words, values)
			}
		}
	})
}
