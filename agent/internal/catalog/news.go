package catalog

import (
	"cmp"
	"maps"
	"slices"

	"podagent/agent/internal/podspec"
	"podagent/agent/internal/workloads"
	"podagent/manifests"
)

// News is what the workers must be told.
type News struct {
	// Whole is set if it covers everything. Otherwise it has only edits of pods that
	// keep their name and UID, and all else is as in the news before.
	Whole bool
	// Declared holds the pods that should run, and Removed those that should be torn down.
	Declared, Removed []podspec.Declaration
	Reports           []Report
}

// TakeNews returns what has changed since it was last called.
func (c *Catalog) TakeNews() News {
	news, keys := News{Whole: c.untold}, maps.Keys(c.edited)
	if news.Whole {
		keys = maps.Keys(c.entries)
		news.Removed, news.Reports, c.stale = slices.Collect(maps.Values(c.removed)), c.Reports(), map[place]string{}
		for _, report := range news.Reports {
			if report.State == Stale {
				c.stale[place{report.Source, report.Origin}] = report.Errors[0].String()
			}
		}
		maps.DeleteFunc(c.snapshots, func(key Key, _ *podspec.Snapshot) bool { return c.at(key) == nil })
	}
	for key := range keys {
		if key.Kind == manifests.KindPod {
			news.Declared = append(news.Declared, c.declared(c.get(key)))
		}
	}
	c.untold, c.edited = false, map[Key]bool{}
	return news
}

func (c *Catalog) declared(e entry) podspec.Declaration {
	pod, f := e.declaration(), c.feed(e.Source)
	pod.Unconfirmed, pod.Stale = f != nil && !f.read, c.stale[place{e.Source, e.Origin}]
	if e.Pod != nil && e.Pin == nil {
		pod.Config = c.liveConfig(e)
	}
	if state := c.statuses[e.key()]; state.Phase == workloads.RolledBack {
		pod.RolledBack = cmp.Or(state.Message, "the declared version did not become ready")
	}
	return pod
}
