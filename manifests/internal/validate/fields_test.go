package validate

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"podagent/manifests/internal/decode"
)

var kinds = []reflect.Type{
	reflect.TypeFor[corev1.Pod](),
	reflect.TypeFor[corev1.ConfigMap](),
	reflect.TypeFor[corev1.Secret](),
	reflect.TypeFor[corev1.PersistentVolumeClaim](),
	reflect.TypeFor[corev1.Service](),
	reflect.TypeFor[corev1.ReplicationController](),
	reflect.TypeFor[appsv1.Deployment](),
	reflect.TypeFor[appsv1.ReplicaSet](),
	reflect.TypeFor[appsv1.DaemonSet](),
	reflect.TypeFor[appsv1.StatefulSet](),
	reflect.TypeFor[batchv1.Job](),
	reflect.TypeFor[batchv1.CronJob](),
}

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
	t = element(t)
	if t.Kind() != reflect.Struct || t == reflect.TypeFor[intstr.IntOrString]() || t == reflect.TypeFor[resource.Quantity]() {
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

func element(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t
}

func allTypes() map[string]reflect.Type {
	found := map[string]reflect.Type{}
	for _, kind := range kinds {
		reachable(kind, found)
	}
	return found
}

func TestEveryFieldIsClassified(t *testing.T) {
	for _, owner := range allTypes() {
		for name := range jsonFields(owner) {
			if rule, _ := ruleFor(owner, name); rule.verdict == 0 && !decode.IsLeftover(owner, name) {
				t.Errorf("%s.%s is neither honoured nor classified; add it to rules", owner.Name(), name)
			}
		}
	}
}

func TestEveryRuleNamesARealFieldOnce(t *testing.T) {
	types := allTypes()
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
