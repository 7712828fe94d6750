//go:build e2e

package membership_test

import (
	"os"
	"slices"
	"testing"

	"podagent/agent"
)

// testdata/format1 is the catalog of a machine that had a Service of the registry. It is never edited or made again.
func TestFormat1KeepsAServicesPeersWithoutEtcd(t *testing.T) {
	s := newStore(t)
	s.lead("")
	m := s.machine("box", func(config *agent.Config) { s.must(os.CopyFS(config.RootDir, os.DirFS("testdata/format1"))) })
	m.untilRoutes("[{TCP 80 [192.0.2.2:32767]} {TCP 32767 []}]")
	if !slices.Equal(m.published(), []int32{32767}) {
		t.Errorf("the Service publishes %v", m.published())
	}
}
