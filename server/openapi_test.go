package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/gorilla/mux"
	"sigs.k8s.io/yaml"

	"podagent/internal/httpapi/access"
)

// description is openapi.yaml as JSON.
type description json.RawMessage

func readDescription() description { return must(yaml.YAMLToJSONStrict(openAPI)) }

// at follows a reference such as #/components/schemas/Pod. It returns nil for one that leads nowhere.
func (d description) at(reference string) json.RawMessage {
	path, local := strings.CutPrefix(reference, "#/")
	if !local {
		return nil
	}
	found := json.RawMessage(d)
	for name := range strings.SplitSeq(path, "/") {
		var members map[string]json.RawMessage
		if json.Unmarshal(found, &members) != nil {
			return nil
		}
		found = members[name]
	}
	return found
}

func decoded[T any](raw json.RawMessage) (value T) {
	check(json.Unmarshal(raw, &value))
	return value
}

type describedParameter struct {
	Ref      string `json:"$ref"`
	Name, In string
	Required bool
	Schema   json.RawMessage
}

type describedOperation struct {
	Summary     string
	Access      string `json:"x-access"`
	Debugging   bool   `json:"x-debugging"`
	Parameters  []describedParameter
	RequestBody json.RawMessage
	Responses   map[string]json.RawMessage
}

// endpoint is what the router and the description must agree on.
type endpoint struct {
	Access               string
	Debugging, TakesBody bool
	InPath, InQuery      []string
}

func routedEndpoints() map[string]endpoint {
	levels := map[access.Level]string{access.Public: "public", access.Open: "open", access.Read: "read", access.Admin: "admin"}
	all := map[string]endpoint{}
	for _, row := range routes() {
		for _, path := range row.paths {
			for _, method := range row.methods {
				all[method+" "+strings.ReplaceAll(path, ":.*}", "}")] = endpoint{
					Access: levels[row.level], Debugging: row.debugging, TakesBody: row.maxBody > 0 && method != http.MethodGet,
					InPath: must(mux.NewRouter().Path(path).GetVarNames()), InQuery: row.parameters,
				}
			}
		}
	}
	return all
}

func (d description) endpoints(t *testing.T) map[string]endpoint {
	all := map[string]endpoint{}
	for path, item := range decoded[map[string]map[string]json.RawMessage](d.at("#/paths")) {
		var shared []describedParameter
		if item["parameters"] != nil {
			shared = decoded[[]describedParameter](item["parameters"])
		}
		delete(item, "parameters")
		for method, raw := range item {
			name, operation := strings.ToUpper(method)+" "+path, decoded[describedOperation](raw)
			if operation.Summary == "" || operation.Responses["200"] == nil || operation.Responses["default"] == nil {
				t.Errorf("%s lacks a summary, a 200 or a default reply", name)
			}
			in := map[string][]string{}
			for _, parameter := range slices.Concat(shared, operation.Parameters) {
				if parameter.Ref != "" {
					parameter = decoded[describedParameter](d.at(parameter.Ref))
				}
				if parameter.Schema == nil || parameter.In != "query" && (parameter.In != "path" || !parameter.Required) {
					t.Errorf("%s: %s must have a schema, and be in the query or required in the path", name, parameter.Name)
				}
				in[parameter.In] = append(in[parameter.In], parameter.Name)
			}
			all[name] = endpoint{operation.Access, operation.Debugging, operation.RequestBody != nil, in["path"], in["query"]}
		}
	}
	return all
}

func TestOpenAPIMatchesTheRouter(t *testing.T) {
	diff := cmp.Diff(routedEndpoints(), readDescription().endpoints(t), cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare))
	if diff != "" {
		t.Errorf("-router +openapi.yaml:\n%s", diff)
	}
}

func TestOpenAPIReferencesResolve(t *testing.T) {
	d := readDescription()
	used := map[string]bool{}
	for _, match := range regexp.MustCompile(`"\$ref":"([^"]*)"`).FindAllSubmatch(d, -1) {
		used[string(match[1])] = true
	}
	for reference := range used {
		if d.at(reference) == nil {
			t.Errorf("%s leads nowhere", reference)
		}
	}
	for _, kind := range []string{"parameters", "requestBodies", "responses", "schemas"} {
		for name := range decoded[map[string]json.RawMessage](d.at("#/components/" + kind)) {
			if reference := fmt.Sprintf("#/components/%s/%s", kind, name); !used[reference] {
				t.Errorf("nothing refers to %s", reference)
			}
		}
	}
}

func TestOpenAPIIsServed(t *testing.T) {
	got := serve(t, newFake()).want(http.StatusOK, "GET /openapi.yaml")
	if got.Get("Content-Type") != "application/yaml" || got.body != string(openAPI) {
		t.Errorf("got %s %.80q", got.Get("Content-Type"), got.body)
	}
}
