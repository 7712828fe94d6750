package cluster

import (
	"encoding/json"
	"fmt"
	"testing"

	"go.yaml.in/yaml/v3"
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
		for format, unmarshal := range map[string]func([]byte, any) error{"JSON": json.Unmarshal, "YAML": yaml.Unmarshal} {
			var head EntryHead
			_ = unmarshal([]byte(text), &head)
			if got := fmt.Sprintf("%t %s %s", head.IsPod(), head.Name(), head.PodUID()); got != want {
				t.Errorf("%s as %s: got %q, want %q", text, format, got, want)
			}
		}
	}
}
