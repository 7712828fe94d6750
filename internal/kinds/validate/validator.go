// Package validate has the checks that kinds share: of metadata, pods, selectors
// and the fields that the agent cannot honour. Each kind's own are in its row.
package validate

import (
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"podagent/internal/parse/report"
)

// Validator reports on one object.
type Validator struct {
	*report.Scope
	rules   Rules
	permits Permits
	// RollsBack and Service say which annotations have an effect.
	RollsBack bool
	Service   *corev1.ServiceSpec
	// The rest is set for a pod or a template only.
	spec           *corev1.PodSpec
	claims         []corev1.PersistentVolumeClaim
	containerNames map[string]*report.Path
	volumeNames    map[string]*report.Path
	// volumesUnknown is set when some volume's name could not be read.
	volumesUnknown bool
	hostPorts      map[hostPort]*report.Path
	firstHostPort  *report.Path
}

// Permits is what a pod may ask for where it is to run.
type Permits struct {
	Privileged bool
	// Cluster stands for several machines and a scheduler.
	Cluster bool
}

// New starts on an object whose kind has these rules.
func New(scope *report.Scope, rules Rules, permits Permits) *Validator {
	return &Validator{Scope: scope, rules: rules, permits: permits}
}

// At returns a validator whose paths start at path.
func (v *Validator) At(path *report.Path) *Validator { return New(v.Part(path), v.rules, v.permits) }

// ForRegistry reports whether the object is to serve on several machines.
func (v *Validator) ForRegistry() bool { return v.permits.Cluster }

func (v *Validator) Between(path *report.Path, value, least, most int64) {
	if value < least || value > most {
		v.Errorf(path, "must be from %d to %d, not %d", least, most, value)
	}
}

// AtLeast checks a number, if it is set, which must also fit 32 bits.
func AtLeast[T int32 | int64](v *Validator, path *report.Path, value *T, least int64) {
	if value != nil {
		v.Between(path, int64(*value), least, math.MaxInt32)
	}
}

func (v *Validator) NotNegative(path *report.Path, value *int32) { AtLeast(v, path, value, 0) }

// required reports text that is empty. A field gets one error at most, so further checks of it need not care.
func (v *Validator) required(path *report.Path, text string) {
	if text == "" {
		v.Errorf(path, "is required")
	}
}

func OneOf[T ~string](v *Validator, path *report.Path, value T, choices ...T) {
	if slices.Contains(choices, value) {
		return
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	last := len(names) - 1
	v.Errorf(path, "must be %s or %s, not %s", strings.Join(names[:last], ", "), names[last], report.Quote(string(value)))
}

// exactlyOne checks that one of several alternatives is set.
func (v *Validator) exactlyOne(path *report.Path, choices string, set ...bool) {
	if first := slices.Index(set, true); first < 0 || slices.Contains(set[first+1:], true) {
		v.Errorf(path, "must have exactly one of %s", choices)
	}
}
