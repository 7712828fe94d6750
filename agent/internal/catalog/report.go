package catalog

import (
	"cmp"
	"slices"

	"podagent/agent/internal/podspec"
	"podagent/agent/source"
	"podagent/manifests"
)

// State says how far a file, URL or posted object is in force.
type State string

// The states, as package agent documents them.
const (
	Applied  State = "applied"
	Conflict State = "conflict"
	Stale    State = "stale"
	Failed   State = "failed"
	Pending  State = "pending"
)

// Report is the state of one file, URL or posted object.
type Report struct {
	Source   source.Kind
	Origin   string
	State    State
	Objects  []string
	Errors   []manifests.Problem
	Warnings []manifests.Problem
	// Entry is its unit's.
	Entry source.Entry
	// Echo is set if its error only repeats that of its whole source.
	Echo bool
}

type place struct {
	kind   source.Kind
	origin string
}

// Reports covers every source, every file, and every origin that holds an object.
func (c *Catalog) Reports() []Report {
	var reports []Report
	held, yielded := map[place][]string{}, map[place][]manifests.Problem{}
	for _, key := range c.sortedKeys() {
		e := c.get(key)
		if c.steered(e) || podspec.IsGateway(e.Name) {
			continue
		}
		if e.Source == source.KindAPI && e.Origin != "" {
			reports = append(reports, Report{Source: source.KindAPI, Origin: e.Origin, State: Applied, Objects: []string{key.String()}, Warnings: e.Warnings})
		} else {
			at := place{e.Source, e.Origin}
			held[at] = append(held[at], key.String())
			for _, port := range e.yielded {
				yielded[at] = append(yielded[at], manifests.Problem{Origin: e.Origin, Message: port.String()})
			}
		}
	}
	for _, f := range c.feeds {
		if !f.read || f.err != nil {
			at := place{f.kind, f.location}
			reports = append(reports, c.absent(at, held[at]))
			delete(held, at)
		}
		for _, u := range f.units {
			at := place{u.kind, u.Origin}
			reports = append(reports, u.report(held[at]))
			delete(held, at)
		}
	}
	for at, objects := range held {
		reports = append(reports, c.absent(at, objects))
	}
	for i, report := range reports {
		if more := yielded[place{report.Source, report.Origin}]; more != nil {
			reports[i].Warnings = slices.Concat(report.Warnings, more)
		}
	}
	slices.SortStableFunc(reports, func(a, b Report) int { return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Origin, b.Origin)) })
	return reports
}

func (u *unit) report(objects []string) Report {
	report := Report{Source: u.kind, Origin: u.Origin, State: Applied, Objects: objects, Entry: u.Entry}
	if u.Err != nil {
		return report.unusable(u.Err.Error())
	}
	report.Warnings = u.Result.Warnings
	switch {
	case u.refusal != "":
		return report.unusable(u.refusal)
	case !u.valid():
		report.State, report.Errors = unusableState(objects), u.Result.Errors
	case len(u.conflicts) > 0:
		report.State, report.Errors = Conflict, u.conflicts
	case u.awaited:
		report.State = Pending
	}
	return report
}

// absent reports on an origin that no source lists.
func (c *Catalog) absent(at place, objects []string) Report {
	report := Report{Source: at.kind, Origin: at.origin, State: Pending, Objects: objects}
	switch f := c.feed(at.kind); {
	case at.origin == "":
		report.Origin = "unknown"
		return report.unusable("these were found in use with no stored declaration: declare them again, or delete them through the API")
	case f == nil:
		return report.unusable("the agent was started without this source: give its flag again, or delete what it declared through the API")
	case f.foreign(at.origin):
		return report.unusable("this is from the list of another host name: give that as -hostname_override, or delete what it declared through the API")
	case f.err != nil:
		report.Echo = at.origin != f.location
		return report.unusable(f.err.Error())
	default:
		if err := c.gap(f, at.origin); err != nil {
			return report.unusable(err.Error())
		}
	}
	return report
}

func (r Report) unusable(why string) Report {
	r.State, r.Errors = unusableState(r.Objects), []manifests.Problem{{Origin: r.Origin, Message: why}}
	return r
}

func unusableState(objects []string) State {
	if len(objects) > 0 {
		return Stale
	}
	return Failed
}
