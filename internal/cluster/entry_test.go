package cluster

import (
	"fmt"
	"strings"
	"testing"
)

func TestEntryHeadReadsEveryShapeAlikeInJSONAndYAML(t *testing.T) {
	for text, want := range map[string]string{
		`{"kind": "Pod", "metadata": {"name": "web", "uid": "u"}}`:    "true web u",
		`{"kind": "ContainerManifest", "id": "web", "uuid": "u"}`:     "true web u",
		`{"desiredState": {"manifest": {"id": "web", "uuid": "u"}}}`:  "true web u",
		`{"id": 1.10, "uid": true, "containers": "none"}`:             "true 1.10 true",
		`{"id": {"not": "text"}, "uid": "u"}`:                         "true  u",
		`{"kind": "Service", "metadata": {"name": "db", "uid": "u"}}`: "false db u",
	} {
		for format, written := range map[string]string{"JSON": text, "YAML": strings.ReplaceAll(text, `"`, "")} {
			entries, err := Split([]byte(written))
			if err != nil || len(entries) != 1 {
				t.Fatalf("%s has %d entries (%v)", written, len(entries), err)
			}
			head := HeadOf(entries[0].JSON)
			if got := fmt.Sprintf("%t %s %s", head.IsPod(), head.Name(), head.PodUID()); got != want {
				t.Errorf("%s as %s: got %q, want %q", text, format, got, want)
			}
		}
	}
}
