//go:build e2e

package compat

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"podagent/internal/testkit"
	"podagent/internal/testkit/node"
)

var release testkit.Release

func TestMain(m *testing.M) {
	var err error
	if release, err = testkit.BuildRelease(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	os.Exit(node.WithBinary(func() int {
		return node.WithPodregistry(func() int {
			return testkit.WithDocker(m.Run, testkit.NeedTool("apidiff"), testkit.NeedModules("."), testkit.NeedModules(release.Source()))
		})
	}))
}

// surface describes each thing that a program offers, by its name.
type surface map[string]string

// lostIn lists what is missing or different today. Additions are welcome.
func (released surface) lostIn(today surface) (losses []string) {
	for _, name := range slices.Sorted(maps.Keys(released)) {
		if now, found := today[name]; !found {
			losses = append(losses, fmt.Sprintf("%s is gone; the release has: %s", name, released[name]))
		} else if now != released[name] {
			losses = append(losses, fmt.Sprintf("%s has changed from %q to %q", name, released[name], now))
		}
	}
	return losses
}

func expectKept(t *testing.T, released, today surface) {
	t.Helper()
	if len(released) == 0 {
		t.Fatal("found nothing in the release to compare")
	}
	for _, loss := range released.lostIn(today) {
		t.Error(loss)
	}
	t.Logf("compared %d", len(released))
}

// startAgent starts a program as an agent on Docker, with no pods.
func startAgent(t *testing.T, program string) *node.Node {
	t.Helper()
	n := node.OnDocker(t, "-node_log_dir", t.TempDir())
	n.Program = program
	n.Start()
	return n
}
