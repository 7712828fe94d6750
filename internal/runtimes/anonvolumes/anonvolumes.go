// Package anonvolumes tells which of a container's anonymous volumes hide a part of a mount.
package anonvolumes

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Shadow is an anonymous volume that a runtime made for an image's VOLUME below
// a mount. It hides that part of the mount, and is deleted with its container.
type Shadow struct {
	ContainerPath string `json:"containerPath"`
	// Source is the anonymous volume's directory on the host.
	Source string `json:"source"`
	// It hides SubPath of the host directory Volume.
	Volume   string `json:"volume"`
	SubPath  string `json:"subPath"`
	ReadOnly bool   `json:"readOnly,omitempty"`
	// Scratch is set by the agent if the volume goes with its pod.
	Scratch bool `json:"scratch,omitempty"`
	// PodDir is set by the agent too. A copy of its record has another.
	PodDir string `json:"podDir,omitempty"`
}

// Place is the host path that it hides.
func (s Shadow) Place() string { return path.Join(s.Volume, s.SubPath) }

// Shadows is sorted by container path, so that one comes before those inside it.
type Shadows []Shadow

// Mount is a bind or an anonymous volume of a container.
type Mount struct {
	HostPath, ContainerPath string
	ReadOnly                bool
}

// Shadowing finds the anonymous volumes that lie below one of the binds. It returns nil for none.
func Shadowing(anonymous, binds []Mount) *Shadows {
	var shadows Shadows
	for _, volume := range anonymous {
		shadow, depth := Shadow{ContainerPath: path.Join("/", volume.ContainerPath), Source: volume.HostPath}, 0
		for _, bind := range binds {
			target := path.Join("/", bind.ContainerPath) + "/"
			if rest, within := strings.CutPrefix(shadow.ContainerPath+"/", target); within && len(target) > depth {
				shadow.Volume, shadow.SubPath, shadow.ReadOnly, depth = bind.HostPath, strings.TrimSuffix(rest, "/"), bind.ReadOnly, len(target)
			}
		}
		if shadow.SubPath != "" {
			shadows = append(shadows, shadow)
		}
	}
	if shadows == nil {
		return nil
	}
	slices.SortFunc(shadows, func(a, b Shadow) int { return cmp.Compare(a.ContainerPath, b.ContainerPath) })
	return &shadows
}
