package store

import (
	"os"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/internal/pod/podspec"
	"podagent/internal/host/statefile"
	"podagent/manifests"
)

// format1 is both the whole store and each change that follows it, in format 1.
type format1 struct {
	Objects []Entry                     `json:"objects"`
	Config  map[string]manifests.Object `json:"config"`
	Removed []podspec.Declaration       `json:"removed"`
	// Dropped and Forgotten are what a change takes out of Objects and Removed.
	Dropped   []Key       `json:"dropped"`
	Forgotten []types.UID `json:"forgotten"`
}

// loadFormat1 leaves the file as it is. The first change replaces it, in one rename.
func (c contents) loadFormat1(path string) error {
	parts, err := statefile.LoadWithChanges[format1](path, 1)
	for _, part := range parts {
		for digest, object := range part.Config {
			c.config[digest] = podspec.NewData(object)
		}
		for _, e := range part.Objects {
			if e.UID == "" {
				// Both stay the same until the file is replaced, which keeps them.
				e.UID = DerivedUID(path, e.Key().String())
				if info, err := os.Stat(path); err == nil {
					e.Created = info.ModTime().UTC()
				}
			}
			c.entries[e.Key()] = e
		}
		for _, key := range part.Dropped {
			delete(c.entries, key)
		}
		for _, pod := range part.Removed {
			c.tombstones[pod.UID] = pod
		}
		for _, uid := range part.Forgotten {
			delete(c.tombstones, uid)
		}
	}
	return err
}
