package server

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"podagent/internal/httpapi/serving"
)

// query holds the parameters in a request's URL, never those in its body.
type query struct{ url.Values }

// parseQuery is strict where a parameter that was passed over could do harm,
// as a misspelt dryRun would.
func parseQuery(raw string, row *route) (query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, serving.Errorf(http.StatusBadRequest, "cannot parse the query: %v; write ; as %%3B and %% as %%25", err)
	}
	// Sorting makes the same query meet the same error.
	for _, name := range slices.Sorted(maps.Keys(values)) {
		known := slices.Contains(row.parameters, name)
		if !known && row.effect != serving.ReadsOnly {
			return query{}, serving.Errorf(http.StatusBadRequest, "unknown parameter %q: this route takes %s", name, strings.Join(row.parameters, ", "))
		}
		if known && len(values[name]) > 1 && name != "cmd" {
			return query{}, serving.Errorf(http.StatusBadRequest, "parameter %s is given more than once", name)
		}
	}
	return query{values}, nil
}

// The following leave *value alone when the parameter is absent.

func (q query) boolean(name string, value *bool) error {
	return parseParameter(q, name, "true or false", value, func(text string) (bool, bool) {
		parsed, err := strconv.ParseBool(text)
		return parsed, err == nil
	})
}

func (q query) duration(name string, value *time.Duration) error {
	return parseParameter(q, name, "a time above zero with its unit, such as 30s or 5m", value, func(text string) (time.Duration, bool) {
		parsed, err := time.ParseDuration(text)
		return parsed, err == nil && parsed > 0
	})
}

// integer keeps to 32 bits, so that seconds cannot overflow a duration.
func (q query) integer(name string, least int, want string, value *int) error {
	return parseParameter(q, name, want, value, func(text string) (int, bool) {
		parsed, err := strconv.ParseInt(text, 10, 32)
		return int(parsed), err == nil && int(parsed) >= least
	})
}

func (q query) timestamp(name string, value *time.Time) error {
	return parseParameter(q, name, "a time such as 2030-01-02T15:04:05Z", value, func(text string) (time.Time, bool) {
		parsed, err := time.Parse(time.RFC3339, text)
		return parsed, err == nil
	})
}

func parseParameter[T any](q query, name, want string, value *T, parse func(string) (T, bool)) error {
	if !q.Has(name) {
		return nil
	}
	parsed, ok := parse(q.Get(name))
	if !ok {
		return serving.Errorf(http.StatusBadRequest, "cannot use %s=%q: want %s", name, q.Get(name), want)
	}
	*value = parsed
	return nil
}
