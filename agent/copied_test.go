package agent_test

import (
	"os"
	"path/filepath"
	"testing"

	"podagent/agent/container/fake"
	"podagent/agent/internal/network/fakenet"
)

func TestACopyOfTheRootLeavesTheOriginalsHiddenDataAlone(t *testing.T) {
	storageScenario(t, "running", func(s *storage) {
		s.inherit(pod("db", onClaim+", "+aboveVolume("app:1", "")))
		s.commit("db")
		live := s.at("db", "/srv/db/data")
		s.restart(func() {
			copied := filepath.Join(s.TempDir(), "root")
			s.must(os.CopyFS(copied, os.DirFS(s.config.RootDir)))
			s.runtime = fakenet.Wrap(fake.New())
			s.runtime.AddImage("app:1")
			s.config.RootDir, s.config.Runtime = copied, s.runtime
		})
		s.holds(live+"/table", "rows")
		s.expectEvent("VolumeDataNotMoved", live)
	})
}
