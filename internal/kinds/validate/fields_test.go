package validate_test

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/internal/kinds"
	"podagent/internal/kinds/validate"
	"podagent/internal/parse/decode"
)

// jsonFields lists a struct's fields, with those of inlined structs.
func jsonFields(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = field.Type
			continue
		}
		for name, inner := range jsonFields(field.Type) {
			fields[name] = inner
		}
	}
	return fields
}

// reachable collects the struct types that honoured fields lead to.
func reachable(rules validate.Rules, t reflect.Type, found map[string]reflect.Type) map[string]reflect.Type {
	t = element(t)
	if t.Kind() != reflect.Struct || t == reflect.TypeFor[intstr.IntOrString]() || t == reflect.TypeFor[resource.Quantity]() {
		return found
	}
	found[t.Name()] = t
	for name, inner := range jsonFields(t) {
		if verdict, _ := rules.Verdict(t, name); verdict == "honoured" {
			reachable(rules, inner, found)
		}
	}
	return found
}

func element(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t
}

// typesOf is empty for a kind that no manifest declares.
func typesOf(kind *kinds.Kind) map[string]reflect.Type {
	if kind.Derived {
		return nil
	}
	return reachable(kind.Rules, kind.Type, map[string]reflect.Type{})
}

func TestEveryFieldIsClassified(t *testing.T) {
	for _, kind := range kinds.All {
		for _, owner := range typesOf(kind) {
			for name := range jsonFields(owner) {
				if verdict, _ := kind.Rules.Verdict(owner, name); verdict == "" && !decode.IsLeftover(owner, name) {
					t.Errorf("%s.%s is neither honoured nor classified; add it to the Rules of %s", owner.Name(), name, kind.Kind)
				}
			}
		}
	}
}

func TestEveryRuleNamesARealFieldOnce(t *testing.T) {
	all := map[string]reflect.Type{}
	for _, kind := range kinds.All {
		types := typesOf(kind)
		maps.Copy(all, types)
		// A CronJob takes all the rules of a Job, and holds only its spec.
		if kind == kinds.CronJob {
			types["Job"] = kinds.Job.Type
		}
		checkRules(t, kind.Rules, types)
	}
	checkRules(t, validate.Shared, all)
}

func checkRules(t *testing.T, rules validate.Rules, types map[string]reflect.Type) {
	for typeName, list := range rules {
		if types[typeName] == nil {
			t.Errorf("no honoured field has the type %s", typeName)
			continue
		}
		fields := jsonFields(types[typeName])
		for _, rule := range list {
			for entry := range strings.FieldsSeq(rule.Fields()) {
				name, _, _ := strings.Cut(entry, "=")
				if fields[name] == nil {
					t.Errorf("%s.%s does not exist, or has two rules", typeName, name)
					continue
				}
				_, quiet := rules.Verdict(types[typeName], name)
				for _, text := range quiet {
					value := reflect.New(fields[name])
					if err := json.Unmarshal([]byte(text), value.Interface()); err != nil || !validate.IsOneOf(value.Elem(), quiet) {
						t.Errorf("%s.%s can never equal %s (%v)", typeName, name, text, err)
					}
				}
				delete(fields, name)
			}
		}
	}
}
