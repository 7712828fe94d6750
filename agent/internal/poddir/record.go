package poddir

import (
	"os"

	"podagent/agent/container"
	"podagent/agent/internal/plan"
	"podagent/agent/internal/podspec"
	"podagent/internal/statefile"
)

const (
	recordName    = "pod.json"
	recordVersion = 1
)

// Record is what the runtime cannot tell a restarted agent about a pod.
type Record struct {
	// Declaration holds the version in force, not an edit that is pending.
	podspec.Declaration
	Images map[string]string `json:"images"`
	// Ports is the host ports that the pod has a right to.
	Ports []container.PortMapping `json:"ports,omitempty"`
	Runs  []plan.Run              `json:"runs"`
}

// Load reads the record, with the errors of statefile.Load.
func (d Dir) Load() (Record, error) {
	return statefile.Load[Record](d.join(recordName), recordVersion)
}

// Save writes the record durably.
func (d Dir) Save(record Record) error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	return statefile.Save(d.join(recordName), recordVersion, record)
}
