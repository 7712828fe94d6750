package etcd

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"podagent/agent/source"
	"podagent/internal/cluster"
	"podagent/manifests"
)

const containers = `"version": "v1beta1", "containers": [{"name": "c", "image": "app"}]`

func manifest(id string) string { return fmt.Sprintf(`{"id": %q, %s}`, id, containers) }

func newList() *list { return &list{machine: "box", options: manifests.Options{Cluster: true}} }

// summary gives each unit's origin after the key, and its objects' names or "!".
func summary(units []source.Unit) string {
	var all []string
	for _, unit := range units {
		text := strings.TrimPrefix(unit.Origin, cluster.ListKey("box")) + "="
		if unit.Err != nil || len(unit.Result.Errors) > 0 {
			text += "!"
		} else {
			for _, object := range unit.Result.Objects {
				text += object.Key().Name
			}
		}
		all = append(all, text)
	}
	return strings.Join(all, " ")
}

func TestListsWrittenByHand(t *testing.T) {
	a, b, nameless := manifest("a"), manifest("b"), "{"+containers+"}"
	bomb := "- &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("- &a%d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	for name, c := range map[string]struct {
		value, want string
		incomplete  bool
	}{
		"array":           {"[" + a + "," + b + "]", "#a=a #b=b", false},
		"items":           {`{"kind": "ContainerManifestList", "items": [` + a + "," + b + "]}", "#a=a #b=b", false},
		"single":          {a, "#a=a", false},
		"v1":              {`[{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [{"name": "c", "image": "app"}]}}]`, "#a=a", false},
		"yaml documents":  {"---\n" + a + "\n---\n" + b + "\n---\n", "#a=a #b=b", false},
		"yaml items":      {"items:\n- " + a + "\n- id: b\n", "#a=a #b=!", false},
		"yaml aliases":    {"- &a " + a + "\n- <<: *a\n  id: b\n", "#a=a #b=b", false},
		"no ids":          {"[" + nameless + "," + a + "," + nameless + "]", "#1=1 #a=a #3=3", false},
		"duplicates":      {"[" + a + "," + a + "]", "#a=a #a (2)=a", false},
		"invalid entry":   {`[{"id": "a", "containers": 3},` + b + "]", "#a=! #b=b", false},
		"no pods":         {"[]", "=", false},
		"no items":        {"items: []", "=", false},
		"empty":           {"", "=!", true},
		"null":            {"null", "=!", true},
		"cut short":       {"[" + a + `, {"id`, "=!", true},
		"items cut short": {"items:", "#1=!", true},
		"not a map":       {"[7," + b + "]", "#1=! #b=b", true},
		"botched id":      {"[" + manifest("A a") + "," + b + "]", "#A a=! #b=b", true},
		"alias bomb":      {bomb, "=!", true},
		"alias loop":      {"&a [*a]", "=!", true},
	} {
		units, incomplete := newList().units([]byte(c.value))
		if got := summary(units); got != c.want || (incomplete != nil) != c.incomplete {
			t.Errorf("%s: got %q, incomplete %v; want %q, %v", name, got, incomplete, c.want, c.incomplete)
		}
	}
}

func TestUnchangedEntriesKeepTheirResult(t *testing.T) {
	l := newList()
	before, _ := l.units([]byte("[" + manifest("a") + "," + manifest("b") + "]"))
	after, _ := l.units([]byte("[" + manifest("b") + "," + strings.Replace(manifest("a"), "app", "other", 1) + "]"))
	if after[0].Result != before[1].Result || after[1].Result == before[0].Result {
		t.Error("only the edited entry should be parsed again")
	}
}

func TestStoredServices(t *testing.T) {
	v1 := func(members, peerPorts string) string {
		return `{"peerPorts": ` + peerPorts + `, "v1": {"metadata": {"name": "web"}, "spec": {` + members + `"ports": [{"name": "a", "port": 80}, {"name": "b", "port": 81}]}}}`
	}
	const selector, endpoints = `"selector": {"app": "web"},`, `{"endpoints": ["10.0.0.3:7", "10.0.0.1:7", "10.0.0.3:7"], "ports": {"b": ["10.0.0.2:8"]}}`
	for name, c := range map[string]struct{ spec, endpoints, want string }{
		"own left out":  {v1(selector, "[7, 8]"), endpoints, "[{7 [10.0.0.3:7 10.0.0.3:7]} {8 [10.0.0.2:8]}]"},
		"no selector":   {v1("", "[7, 8]"), endpoints, "{7 [10.0.0.1:7 10.0.0.3:7 10.0.0.3:7]}"},
		"by hand":       {`{"kind": "Service", "id": "web", "port": 80, "selector": {"app": "web"}}`, endpoints, "[{0 [10.0.0.3:7 10.0.0.3:7]}]"},
		"a host name":   {v1(selector, "[7, 8]"), `{"endpoints": ["box:7"]}`, `"box:7" is left out`},
		"bad endpoints": {v1(selector, "[7, 8]"), "[", "cannot read its endpoints"},
		"too few peers": {v1(selector, "[7]"), endpoints, "give one for each"},
		"peer is port":  {v1(selector, "[7, 80]"), endpoints, "peer port 80"},
		"peer repeated": {v1(selector, "[7, 7]"), endpoints, "peer port 7"},
		"headless":      {v1(selector+`"clusterIP": "None",`, "[7, 8]"), endpoints, "headless"},
		"a pod":         {manifest("web"), endpoints, "must be one Service"},
	} {
		found := map[string]*mvccpb.KeyValue{cluster.ServicesPrefix + "web": {Value: []byte(c.spec)}, cluster.EndpointsPrefix + "web": {Value: []byte(c.endpoints)}}
		unit := (&services{options: manifests.Options{Cluster: true}}).units(found, netip.MustParseAddr("10.0.0.1"))[0]
		got := fmt.Sprint(unit.Peering, unit.Err)
		if unit.Result != nil {
			got += fmt.Sprint(unit.Result.Errors, unit.Result.Warnings)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
