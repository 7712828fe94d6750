package server

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"podagent/internal/httpapi/serving"
)

func FuzzWriteTakesNoStrayParameter(f *testing.F) {
	for _, raw := range []string{"dryRun=true&wait=5s&tail=3", "dryrun=1", "dryRun=1&dry%52un=0", "tail=-1;a", "wait=0", "dryRun"} {
		f.Add(raw)
	}
	row := &route{effect: serving.Writes, parameters: []string{"dryRun", "wait", "tail"}}
	f.Fuzz(func(t *testing.T, raw string) {
		q, err := parseQuery(raw, row)
		if err != nil {
			return
		}
		given := len(strings.FieldsFunc(raw, func(r rune) bool { return r == '&' }))
		for _, name := range row.parameters {
			if q.Has(name) {
				given--
			}
		}
		if given != 0 {
			t.Fatalf("%d parameters are passed over", given)
		}
		dryRun, wait, tail := false, time.Second, 0
		err = errors.Join(q.boolean("dryRun", &dryRun), q.duration("wait", &wait), q.integer("tail", 0, "a count", &tail))
		if wait <= 0 || tail < 0 || err == nil && q.Has("dryRun") && !dryRun && !slices.Contains([]string{"0", "f", "false"}, strings.ToLower(q.Get("dryRun"))) {
			t.Fatalf("got dryRun %t, wait %v, tail %d", dryRun, wait, tail)
		}
	})
}
