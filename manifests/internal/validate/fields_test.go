package validate

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/manifests/internal/decode"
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
func reachable(t reflect.Type, found map[string]reflect.Type) map[string]reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t == reflect.TypeFor[intstr.IntOrString]() {
		return found
	}
	found[t.Name()] = t
	for name, inner := range jsonFields(t) {
		if rule, _ := ruleFor(t, name); rule.verdict == honoured {
			reachable(inner, found)
		}
	}
	return found
}

func TestEveryFieldIsClassified(t *testing.T) {
	for _, owner := range reachable(reflect.TypeFor[corev1.Pod](), map[string]reflect.Type{}) {
		for name := range jsonFields(owner) {
			if rule, _ := ruleFor(owner, name); rule.verdict == 0 && !decode.IsLeftover(owner, name) {
				t.Errorf("%s.%s is neither honoured nor classified; add it to rules", owner.Name(), name)
			}
		}
	}
}

func TestEveryRuleNamesARealFieldOnce(t *testing.T) {
	types := reachable(reflect.TypeFor[corev1.Pod](), map[string]reflect.Type{})
	for typeName, list := range rules {
		if types[typeName] == nil {
			t.Errorf("no honoured field has the type %s", typeName)
			continue
		}
		fields := jsonFields(types[typeName])
		for _, rule := range list {
			for entry := range strings.FieldsSeq(rule.fields) {
				name, _, _ := strings.Cut(entry, "=")
				if fields[name] == nil {
					t.Errorf("%s.%s does not exist, or has two rules", typeName, name)
					continue
				}
				_, quiet := ruleFor(types[typeName], name)
				for _, text := range quiet {
					value := reflect.New(fields[name])
					if err := json.Unmarshal([]byte(text), value.Interface()); err != nil || !isOneOf(value.Elem(), quiet) {
						t.Errorf("%s.%s can never equal %s (%v)", typeName, name, text, err)
					}
				}
				delete(fields, name)
			}
		}
	}
}

func TestManualNamesEveryUnsupportedField(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/manifests.md")
	if err != nil {
		t.Fatal(err)
	}
	words := strings.Split(string(manual), "`")
	for typeName, list := range rules {
		for _, rule := range list {
			// The manual covers the volume types that are refused as "any other".
			if rule.verdict == honoured || typeName == "Volume" {
				continue
			}
			for entry := range strings.FieldsSeq(rule.fields) {
				if name, _, _ := strings.Cut(entry, "="); !slices.Contains(words, name) {
					t.Errorf("docs/manifests.md does not mention %s.%s", typeName, name)
				}
			}
		}
	}
}
