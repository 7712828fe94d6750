package validate

import (
	"encoding/json"
	"iter"
	"reflect"
	"slices"
	"strings"

	"podagent/manifests/internal/report"
)

// ruleFor returns a field's rule and the values that need no report. A field
// that has no rule is refused.
func ruleFor(owner reflect.Type, name string) (found rule, quiet []string) {
	for _, candidate := range rules[owner.Name()] {
		for entry := range strings.SplitSeq(candidate.fields, " ") {
			if field, values, hasValues := strings.Cut(entry, "="); field == name && hasValues {
				return candidate, strings.Split(values, "|")
			} else if field == name {
				return candidate, nil
			}
		}
	}
	return rule{reason: runsWrongly}, nil
}

// setFields yields a struct's fields that are not zero, by their JSON names.
func setFields(value reflect.Value) iter.Seq2[string, reflect.Value] {
	return func(yield func(string, reflect.Value) bool) {
		for i := range value.NumField() {
			field := value.Field(i)
			if field.IsZero() {
				continue
			}
			name, _, _ := strings.Cut(value.Type().Field(i).Tag.Get("json"), ",")
			if name != "" {
				if !yield(name, field) {
					return
				}
				continue
			}
			for name, inner := range setFields(field) {
				if !yield(name, inner) {
					return
				}
			}
		}
	}
}

// oneField checks that a struct of alternatives has one set. Those that are not
// among the choices count too, as support reports them.
func (v *validator) oneField(path *report.Path, choices string, alternatives any) {
	var set []bool
	for range setFields(reflect.ValueOf(alternatives).Elem()) {
		set = append(set, true)
	}
	v.exactlyOne(path, choices, set...)
}

// support reports each field within value that the agent does not honour.
func (v *validator) support(value reflect.Value, path *report.Path) {
	value = reflect.Indirect(value)
	if value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct {
		for i := range value.Len() {
			v.support(value.Index(i), path.Index(i))
		}
	}
	if _, classified := rules[value.Type().Name()]; !classified {
		return
	}
	for name, field := range setFields(value) {
		switch rule, quiet := ruleFor(value.Type(), name); {
		case rule.verdict == honoured:
			v.support(field, path.Key(name))
		case rule.verdict == unused, isOneOf(field, quiet):
		case rule.reason == oneMachine && v.permits.Cluster:
			if name != "nodeName" {
				v.ignore(path.Key(name), plainScheduler)
			}
		case rule.verdict == harmless:
			v.ignore(path.Key(name), rule.reason)
		case rule.verdict == pending:
			v.postpone(path.Key(name), rule.reason)
		default:
			v.refuse(path.Key(name), rule.reason)
		}
	}
}

func isOneOf(field reflect.Value, values []string) bool {
	if len(values) == 0 {
		return false
	}
	encoded, err := json.Marshal(field.Interface())
	return err == nil && slices.Contains(values, string(encoded))
}

func (v *validator) ignore(path *report.Path, reason string) {
	v.Warnf(path, "not supported, ignored: %s", reason)
}

func (v *validator) refuse(path *report.Path, reason string) {
	v.Errorf(path, "not supported: %s", reason)
}

func (v *validator) postpone(path *report.Path, reason string) {
	v.Errorf(path, "not supported yet: %s", reason)
}
