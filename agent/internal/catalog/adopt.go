package catalog

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"podagent/agent/container"
	"podagent/agent/internal/podspec"
	"podagent/agent/source"
	"podagent/manifests"
)

// Recover declares the pods whose own records outlived the catalog. Call it
// before any source is observed. It returns those that were missing.
func (c *Catalog) Recover(records []podspec.Declaration) []container.PodIdentity {
	slices.SortFunc(records, func(a, b podspec.Declaration) int { return b.Created.Compare(a.Created) })
	known := c.uids()
	var recovered []container.PodIdentity
	for _, record := range records {
		if known[record.UID] {
			continue
		}
		key := KeyOf(record.PodIdentity)
		holder, held := c.lookup(key)
		switch {
		case !held:
			recovered = append(recovered, record.PodIdentity)
		case record.Created.After(holder.Created):
			// The pod was declared anew while the catalog could not be written.
			c.remove(key)
		default:
			c.bury(record)
			continue
		}
		c.set(entryOf(record))
		if record.Owner != (Key{}) {
			continue
		}
		// Without its config the pod could not start, or would restart on less.
		for _, data := range record.Config.All() {
			if _, declared := c.lookup(data.Key()); !declared {
				c.put(source.KindAPI, "", data.Object, nil)
			}
		}
	}
	return recovered
}

// Adopt squares the catalog with a full listing of the runtime. A pod that
// runs and is not known is kept, since only its source can say that it should
// go. It returns those pods, and whether anything changed.
func (c *Catalog) Adopt(listing []container.Pod) (adopted []container.PodIdentity, changed bool) {
	first := !c.listed
	c.listed = true
	present := make(map[types.UID]bool, len(listing))
	for _, pod := range listing {
		present[pod.UID] = true
	}
	known := c.uids()
	// The listing may be older than the end of a teardown.
	for _, uid := range c.forgotten {
		known[uid] = true
	}
	c.forgotten = nil
	for _, pod := range listing {
		if known[pod.UID] {
			continue
		}
		key := KeyOf(pod.PodIdentity)
		found := podspec.Declaration{PodIdentity: pod.PodIdentity, Created: wallClock()}
		holder, held := c.lookup(key)
		switch {
		case neverStarted(pod), len(pod.Containers) == 0 && (!first || !podspec.IsGateway(pod.Name)):
			// A create that was given up on has finished after all.
			c.bury(found)
		case !held:
			c.set(entryOf(found))
			adopted = append(adopted, pod.PodIdentity)
		case first && !present[holder.UID] && holder.Pod != nil && holder.Pod.UID == "":
			// It was declared before the runtime could say that it runs.
			c.remove(key)
			holder.UID = pod.UID
			c.set(holder)
			adopted = append(adopted, pod.PodIdentity)
		default:
			c.bury(found)
		}
	}
	for key, e := range c.all() {
		if key.Kind == manifests.KindPod && e.Pod == nil && !present[e.UID] {
			c.remove(key)
		}
	}
	return adopted, c.changed
}

// awaitsItsTurn reports whether e is a pod that a StatefulSet will take over
// once those before it are available.
func (c *Catalog) awaitsItsTurn(e entry) bool {
	dash := strings.LastIndexByte(e.Name, '-')
	ordinal, err := strconv.Atoi(e.Name[dash+1:])
	if e.Kind != manifests.KindPod || dash < 0 || err != nil {
		return false
	}
	owner := c.get(Key{Kind: manifests.KindStatefulSet, Namespace: e.Namespace, Name: e.Name[:dash]})
	if owner.StatefulSet == nil {
		return false
	}
	if ordinals := owner.StatefulSet.Spec.Ordinals; ordinals != nil {
		ordinal -= int(ordinals.Start)
	}
	return 0 <= ordinal && ordinal < owner.PodCount()
}

func neverStarted(pod container.Pod) bool {
	started := func(summary container.Summary) bool { return summary.State != container.StateCreated }
	return !slices.ContainsFunc(pod.Sandboxes, started) && !slices.ContainsFunc(pod.Containers, started)
}

func (c *Catalog) uids() map[types.UID]bool {
	known := make(map[types.UID]bool, len(c.entries)+len(c.removed))
	for _, e := range c.all() {
		known[e.UID] = true
	}
	for uid := range c.removed {
		known[uid] = true
	}
	return known
}
