package catalog

import (
	"strings"

	"podagent/agent/source"
	"podagent/manifests"
)

// foreign reports whether origin is in a list in etcd that the agent read under another host name.
func (f *feed) foreign(origin string) bool {
	return f.kind == source.KindEtcd && strings.Contains(origin, source.EntryMark) && !strings.HasPrefix(origin, f.location+source.EntryMark)
}

// gap says why f tells nothing of an origin that it does not list, or nil.
func (c *Catalog) gap(f *feed, origin string) error {
	for _, gap := range f.gaps {
		if strings.HasPrefix(origin, gap.Prefix) && (gap.While == "" || c.holdsFrom(f.kind, gap.While)) {
			return gap.Err
		}
	}
	return nil
}

func (c *Catalog) holdsFrom(kind source.Kind, prefix string) bool {
	for _, e := range c.all() {
		if e.Source == kind && strings.HasPrefix(e.Origin, prefix) {
			return true
		}
	}
	return false
}

// Shares divides what is declared between a cluster and the machine's own sources.
type Shares struct {
	// Read is set once etcd has been heard from, and Err while it cannot be used.
	Read bool
	Err  error
	// Listed holds the bare pods of the machine's list, and Peered the registry's Services.
	Listed, Peered map[Key]bool
	// OtherPods is what everything else counts for against the limit on pods.
	OtherPods int
}

// Shares is for an agent that has etcd among its sources.
func (c *Catalog) Shares() Shares {
	f := c.feed(source.KindEtcd)
	shares := Shares{Read: f.read, Err: f.err, Listed: map[Key]bool{}, Peered: map[Key]bool{}}
	for key, e := range c.all() {
		switch {
		case e.Peering != nil:
			shares.Peered[key] = true
		case e.Kind == manifests.KindPod && e.Source == f.kind && !e.owned() && !f.foreign(e.Origin):
			shares.Listed[key] = true
		default:
			shares.OtherPods += e.weight()
		}
	}
	return shares
}
