package rest

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
)

const (
	versionParameter = "apiVersion"
	labelsParameter  = "labels"
	waitParameter    = "wait"
	cascadeParameter = "cascade"
)

// parseQuery refuses a parameter that is not the route's: passed over, labelSelector would list every pod.
func (c *call) parseQuery() error {
	values, err := url.ParseQuery(c.request.URL.RawQuery)
	if err != nil {
		return badRequestf("cannot parse the query: %v; write ; as %%3B and %% as %%25", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		known := slices.Contains(c.route.parameters, name)
		switch {
		case known && len(values[name]) > 1:
			return badRequestf("parameter %s is given more than once", name)
		case known:
		case name == versionParameter && values.Get(name) == earlyVersion:
		default:
			return badRequestf("unknown parameter %q: this route takes %s", name, cmp.Or(strings.Join(c.route.parameters, ", "), "none"))
		}
	}
	c.query = values
	version := cmp.Or(values.Get(versionParameter), earlyVersion)
	if c.v1 = version == "v1"; !c.v1 && version != earlyVersion {
		return c.badParameter(versionParameter, earlyVersion+" or v1")
	}
	return nil
}

func (c *call) badParameter(name, want string) error {
	return badRequestf("cannot use %s=%q: want %s", name, c.query.Get(name), want)
}
