package poddir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"podagent/agent/container"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/internal/statefile"
	"podagent/manifests"
)

const (
	recordName    = "pod.json"
	recordVersion = 1
	// configDir holds a file for each ConfigMap and Secret of the record, named by its digest.
	configDir = "config"
)

// Record is what the runtime cannot tell a restarted agent about a pod.
type Record struct {
	// Declaration holds the version in force, not an edit that is pending.
	podspec.Declaration
	Images map[string]string `json:"images"`
	// Digests names the objects of Declaration.Config.
	Digests   []string  `json:"config,omitempty"`
	StartTime time.Time `json:"startTime"`
	// Expired keeps a pod that has passed its deadline from running again when the clock is set back.
	Expired bool `json:"expired,omitempty"`
	// Ports is the host ports that the pod has a right to.
	Ports []container.PortMapping `json:"ports,omitempty"`
	Runs  []plan.Run              `json:"runs"`
	// Doomed is as in plan.Observed.
	Doomed []container.ID `json:"doomed,omitempty"`
}

// Load reads the record and its config, with the errors of statefile.Load.
func (d Dir) Load() (Record, error) {
	record, err := statefile.Load[Record](d.join(recordName), recordVersion)
	if err != nil || record.Pod == nil {
		return record, err
	}
	config := map[manifests.Key]*podspec.Data{}
	for _, digest := range record.Digests {
		data, err := d.LoadConfig(digest)
		if err != nil {
			// Without its config the version is unknown, but the runs still hold.
			record.Pod = nil
			return record, err
		}
		config[data.Key()] = data
	}
	record.Config = podspec.NewSnapshot(record.Pod, func(key manifests.Key) *podspec.Data { return config[key] }, nil)
	return record, nil
}

// LoadConfig reads an object of the record's version, or one that a run started with.
func (d Dir) LoadConfig(digest string) (*podspec.Data, error) {
	object, err := statefile.Load[manifests.Object](d.configPath(digest), recordVersion)
	if err != nil {
		return nil, err
	}
	return podspec.NewData(object), nil
}

// Save writes the record durably, after its config, and drops config that nothing uses.
func (d Dir) Save(record Record) error {
	if err := os.MkdirAll(d.join(configDir), 0o700); err != nil {
		return err
	}
	var kept []string
	for _, run := range record.Runs {
		for _, digest := range run.Config {
			kept = append(kept, d.configPath(digest))
		}
	}
	for _, data := range record.Config.All() {
		path := d.configPath(data.Digest)
		kept = append(kept, path)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			if err := statefile.Save(path, recordVersion, data.Object); err != nil {
				return err
			}
		}
	}
	if err := statefile.Save(d.join(recordName), recordVersion, record); err != nil {
		return err
	}
	entries, err := os.ReadDir(d.join(configDir))
	for _, entry := range entries {
		if path := d.join(configDir, entry.Name()); !slices.Contains(kept, strings.TrimSuffix(path, statefile.DamagedSuffix)) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

func (d Dir) configPath(digest string) string {
	return d.join(configDir, filepath.Base(digest)+".json")
}
