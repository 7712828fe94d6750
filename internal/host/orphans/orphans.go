// Package orphans finds the containers of a root directory's pods that its agent
// would not see: those made under another path of the directory, or in another
// engine. It asks the runtime, which knows dead containers too, and the kernel,
// which knows every engine and follows a directory that is renamed.
package orphans

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/internal/common/errclass"
	"podagent/internal/host/rootdir"
	"podagent/internal/runtimes/capabilities"
)

// Root is a root directory with the pods that it has files of.
type Root struct {
	Path string
	pods map[types.UID]bool
}

// Open reads which pods the directory has. A missing one has none.
func Open(path string) (Root, error) {
	root := Root{Path: path, pods: map[types.UID]bool{}}
	entries, err := os.ReadDir(podsDir(path))
	for _, entry := range entries {
		root.pods[types.UID(entry.Name())] = true
	}
	return root, errclass.Ignore(fs.ErrNotExist, err)
}

func podsDir(root string) string { return filepath.Join(root, "pods") }

// Group is the directory's pods that one engine has under one owner.
type Group struct {
	Owner string
	Pods  []container.Pod
}

// Running returns the pods of which something runs.
func (g Group) Running() []container.Pod {
	return slices.DeleteFunc(slices.Clone(g.Pods), func(pod container.Pod) bool { return !runs(pod) })
}

func members(pod container.Pod) []container.Summary {
	return slices.Concat(pod.Sandboxes, pod.Containers)
}

func runs(pod container.Pod) bool {
	return slices.ContainsFunc(members(pod), func(member container.Summary) bool { return member.State == container.StateRunning })
}

// Survey is what one engine has of the directory's pods, and what runs outside it.
// What belongs to a directory that this one is a copy of is left out.
type Survey struct {
	// Own is under the directory's path, and Former under those that it had before.
	Own    Group
	Former []Group
	// Unlisted are in no container that the engine shows.
	Unlisted []Process
	// Displaced are own pods that run on the files of a directory which this one has replaced.
	Displaced []container.Pod
}

// Survey judges an engine's listing of every owner's pods.
func (r Root) Survey(listing []capabilities.OwnedPod) Survey {
	// The agent also adopts what it has no files of, as when its directory was moved away.
	r.pods = maps.Clone(r.pods)
	for _, pod := range listing {
		if pod.Owner == r.Path && pod.Source != capabilities.SystemSource {
			r.pods[pod.UID] = true
		}
	}
	listing = slices.DeleteFunc(slices.Clone(listing), func(pod capabilities.OwnedPod) bool { return !r.pods[pod.UID] })
	survey := Survey{Own: Group{Owner: r.Path}}
	former, displaced := map[string]bool{}, map[types.UID]bool{}
	processes := r.processes()
	lent := func(process Process) bool {
		return slices.ContainsFunc(processes, func(other Process) bool {
			return process.borrowsFrom(other) && slices.ContainsFunc(listing, other.belongsTo)
		})
	}
	for _, process := range processes {
		switch i := slices.IndexFunc(listing, process.belongsTo); {
		case i < 0 && process.place != elsewhere && !lent(process):
			survey.Unlisted = append(survey.Unlisted, process)
		case i >= 0 && process.place == here:
			former[listing[i].Owner] = true
		case i >= 0 && listing[i].Owner == r.Path:
			displaced[process.Pod] = true
		}
	}
	for _, pod := range listing {
		switch {
		case pod.Owner == r.Path:
			if survey.Own.Pods = append(survey.Own.Pods, pod.Pod); displaced[pod.UID] {
				survey.Displaced = append(survey.Displaced, pod.Pod)
			}
		case former[pod.Owner], sameFile(podsDir(pod.Owner), podsDir(r.Path)), rootdir.Gone(pod.Owner):
			i := slices.IndexFunc(survey.Former, func(group Group) bool { return group.Owner == pod.Owner })
			if i < 0 {
				i, survey.Former = len(survey.Former), append(survey.Former, Group{Owner: pod.Owner})
			}
			survey.Former[i].Pods = append(survey.Former[i].Pods, pod.Pod)
		}
	}
	return survey
}

// Overlap reports whether two listings share a container, and so are of one engine.
func Overlap(a, b []capabilities.OwnedPod) bool {
	seen := map[container.ID]bool{}
	for _, pod := range slices.Concat(a, b) {
		for _, member := range members(pod.Pod) {
			if seen[member.ID] {
				return true
			}
			seen[member.ID] = true
		}
	}
	return false
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}
