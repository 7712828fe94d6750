package worker

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"time"

	"podagent/agent/internal/plan"
	"podagent/agent/internal/poddir"
	"podagent/agent/internal/podspec"
)

// memory keeps the pod's record. A record that cannot be read or written costs
// detail after a restart of the agent, and never stops the pod.
type memory struct {
	pod
	// saved digests what is on the disk, to spare flash storage needless writes.
	saved [sha256.Size]byte
	// expired is set while the pod is past its deadline.
	expired bool
}

func (m *memory) recall() (*podspec.Version, plan.Observed) {
	record, err := m.dir.Load()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.events.Warningf("StateUnreadable", "cannot read the pod's record: %v", err)
	}
	known := plan.Observed{Runs: record.Runs, Doomed: record.Doomed}
	if record.Pod == nil {
		return nil, known
	}
	m.saved, m.expired = digest(record), record.Expired
	for _, run := range record.Runs {
		for _, digest := range run.Config {
			if slices.Contains(record.Digests, digest) {
				continue
			}
			if earlier, err := m.dir.LoadConfig(digest); err == nil {
				m.secrets.Learn(earlier)
			}
		}
	}
	m.secrets.Learn(record.Config.All()...)
	version := podspec.NewVersion(record.Pod, record.Config, record.Restart.ID)
	version.StartTime = record.StartTime
	if record.Expired {
		keepExpired(version, time.Now())
	}
	maps.Copy(version.Images, record.Images)
	return version, known
}

// save reports whether the disk is up to date.
func (m *memory) save(declared podspec.Declaration, applied *podspec.Version, observed plan.Observed) bool {
	if applied == nil {
		return true
	}
	declared.Pod, declared.Config = applied.Pod, applied.Config
	declared.Restart.ID, declared.Restart.Pull = applied.Restart, false
	record := poddir.Record{Declaration: declared, Images: applied.Images, Digests: applied.Config.Digests(), StartTime: applied.StartTime,
		Ports: m.Ports.Claimed(declared.UID), Runs: observed.Runs, Doomed: observed.Doomed, Expired: m.expired}
	sum := digest(record)
	if sum == m.saved {
		return true
	}
	if err := m.dir.Save(record); err != nil {
		m.events.Warningf("StateUnsaved", "cannot save the pod's record: %v", err)
		return false
	}
	m.saved = sum
	return true
}

func (m *memory) erase() {
	err := errors.Join(m.volumes.Release(), m.dir.Remove())
	if err == nil {
		return
	}
	left, discardErr := m.dir.Discard()
	if discardErr != nil {
		left = string(m.dir)
	}
	m.events.Warningf("FilesLeft", "cannot delete the pod's files, so delete %s by hand: %v", left, err)
}

func digest(record poddir.Record) [sha256.Size]byte {
	// A record that does not encode fails again, and is reported, when it is saved.
	encoded, _ := json.Marshal(record)
	return sha256.Sum256(encoded)
}
